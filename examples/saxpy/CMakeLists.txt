# With Tenon installed: cmake -B build && cmake --build build && build/saxpy
cmake_minimum_required(VERSION 3.16)
project(saxpy C)

find_package(Tenon REQUIRED)

add_library(kernel MODULE kernel.c)
target_link_libraries(kernel PRIVATE Tenon::headers)

add_executable(saxpy saxpy.c)
target_link_libraries(saxpy PRIVATE Tenon::runtime)
target_compile_definitions(saxpy PRIVATE EMBEDDED_BY_THE_BUILD)
tenon_embed(saxpy for_cpu kernel)
