# find_package(Tenon) gives:
#   Tenon::runtime     the headers and libtenon, for applications
#   Tenon::headers     the headers alone, for plugins and kernels
#   Tenon_PLUGIN_DIR   where a plugin is installed
#   tenon_embed()      embeds a device image in a target; see TenonEmbed.cmake

# Through links, so that a package found under /lib still finds its headers under /usr.
get_filename_component(_tenon_libdir "${CMAKE_CURRENT_LIST_DIR}/../.." REALPATH)
set(_tenon_prefix "..")
if(EXISTS "${_tenon_libdir}/tenon/prefix")
  file(STRINGS "${_tenon_libdir}/tenon/prefix" _tenon_prefix LIMIT_COUNT 1)
endif()
get_filename_component(_tenon_prefix "${_tenon_prefix}" ABSOLUTE BASE_DIR "${_tenon_libdir}")

set(Tenon_PLUGIN_DIR "${_tenon_libdir}/tenon/plugins")

if(NOT TARGET Tenon::headers)
  add_library(Tenon::headers INTERFACE IMPORTED)
  set_target_properties(Tenon::headers PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_tenon_prefix}/include")

  add_library(Tenon::runtime SHARED IMPORTED)
  set_target_properties(Tenon::runtime PROPERTIES
    IMPORTED_LOCATION "${_tenon_libdir}/libtenon.so.1"
    IMPORTED_SONAME libtenon.so.1
    INTERFACE_LINK_LIBRARIES Tenon::headers)
endif()

include("${CMAKE_CURRENT_LIST_DIR}/TenonEmbed.cmake")

unset(_tenon_libdir)
unset(_tenon_prefix)
