// A library whose constructor runs a function of the program's, under the loader's lock.

void mock_in_constructor(void);

__attribute__((constructor)) static void start(void) { mock_in_constructor(); }
