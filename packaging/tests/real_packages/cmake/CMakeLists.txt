cmake_minimum_required(VERSION 3.16)
project(Acme C)

find_package(Tenon ${WANTED} REQUIRED)
message(STATUS "Plugins go in ${Tenon_PLUGIN_DIR}")
add_compile_options(-Wall -Wextra -Werror)

add_executable(application application.c)
target_link_libraries(application PRIVATE Tenon::runtime)

add_library(acme MODULE plugin.c)
target_link_libraries(acme PRIVATE Tenon::headers)
