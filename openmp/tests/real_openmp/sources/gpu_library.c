/* A library with one region, which does nothing. */
void run_on(int device) {
#pragma omp target device(device)
    {}
}
