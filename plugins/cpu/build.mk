PARTS += cpu
DEMOS += demo-cpu

stage-cpu:
	$(CARGO_BUILD) --package tenon-cpu
	install -CD $(OUT)/libtenon_cpu.so $(STAGE)/lib/tenon/plugins/libtenon_cpu.so

demo-cpu: stage-cli stage-cpu
	$(STAGE)/bin/tenon check $(STAGE)/lib/tenon/plugins/libtenon_cpu.so
	$(STAGE)/bin/tenon conform $(STAGE)/lib/tenon/plugins/libtenon_cpu.so
