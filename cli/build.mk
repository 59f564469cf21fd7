PARTS += cli

stage-cli:
	$(CARGO_BUILD) --package tenon-cli
	install -CD $(OUT)/tenon $(STAGE)/bin/tenon
