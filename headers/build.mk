PARTS += headers

stage-headers:
	install -CD -m 644 -t $(STAGE)/include/tenon headers/tenon/*.h
