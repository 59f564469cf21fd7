# tenon_embed(TARGET NAME IMAGE)
#
# Embeds a device image in TARGET, whose sources declare it with TENON_DECLARE_EMBED(NAME). IMAGE is
# a file, which a custom command may write, or a library or executable target. It is embedded again
# whenever it is newer than the last build.
#
# The image gets an object file of its own, compiled without link-time optimisation, so none of the
# limits of TENON_EMBED apply.

# Run as a script by the build, to write the source of that object file.
if(CMAKE_SCRIPT_MODE_FILE STREQUAL CMAKE_CURRENT_LIST_FILE)
  file(SHA256 "${IMAGE}" hash)
  # Escaped for the assembler, and then for C.
  foreach(language RANGE 1)
    string(REGEX REPLACE "([\"\\\\])" "\\\\\\1" IMAGE "${IMAGE}")
  endforeach()
  file(WRITE "${SOURCE}"
    "#include <tenon/runtime.h>\n"
    "/* A compiler cache sees that the image has changed by this name. */\n"
    "typedef int image_${hash};\n"
    "TENON_EMBED(${NAME}, \"${IMAGE}\");\n")
  return()
endif()

set_property(GLOBAL PROPERTY _tenon_embed_script "${CMAKE_CURRENT_LIST_FILE}")

function(tenon_embed target name image)
  if(NOT ARGC EQUAL 3 OR NOT TARGET "${target}" OR NOT name MATCHES "^[A-Za-z_][A-Za-z0-9_]*$")
    message(FATAL_ERROR "tenon_embed takes a target, a C identifier and an image, not: ${ARGV}")
  endif()
  get_target_property(type "${target}" TYPE)
  if(NOT type MATCHES "^(EXECUTABLE|(STATIC|SHARED|MODULE)_LIBRARY)$")
    message(FATAL_ERROR "tenon_embed: ${target} is not an executable, or a static, shared or "
      "module library, so it cannot hold an image")
  endif()
  if(TARGET "${image}")
    get_target_property(type "${image}" TYPE)
    if(NOT type MATCHES "^(EXECUTABLE|(STATIC|SHARED|MODULE|UNKNOWN)_LIBRARY)$")
      message(FATAL_ERROR "tenon_embed: the target ${image} has no one file; give the image's path")
    endif()
    set(file "$<TARGET_FILE:${image}>")
  elseif(image MATCHES "^\\$<")
    set(file "${image}")
  else()
    # As for a source file: one that is not in the source tree is expected from the build.
    get_filename_component(file "${image}" ABSOLUTE)
    if(NOT EXISTS "${file}")
      get_filename_component(file "${image}" ABSOLUTE BASE_DIR "${CMAKE_CURRENT_BINARY_DIR}")
    endif()
    set(image "${file}")
  endif()

  set(object "${target}_embed_${name}")
  set(source "${CMAKE_CURRENT_BINARY_DIR}/${object}")
  get_property(has_configurations GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(has_configurations)
    string(APPEND source "-$<CONFIG>")
  endif()
  if(CMAKE_C_COMPILER_LOADED)
    string(APPEND source ".c")
    set(compiler "${CMAKE_C_COMPILER_ID}")
  else()
    string(APPEND source ".cpp")
    set(compiler "${CMAKE_CXX_COMPILER_ID}")
  endif()
  get_property(script GLOBAL PROPERTY _tenon_embed_script)
  add_custom_command(OUTPUT "${source}"
    COMMAND "${CMAKE_COMMAND}" "-DNAME=${name}" "-DIMAGE=${file}" "-DSOURCE=${source}" -P "${script}"
    DEPENDS "${image}" "${script}"
    COMMENT "Embedding ${name} in ${target}"
    VERBATIM)

  add_library("${object}" OBJECT EXCLUDE_FROM_ALL "${source}")
  set_target_properties("${object}" PROPERTIES POSITION_INDEPENDENT_CODE ON)
  # Last on the command line, and so it overrides the project's flags.
  target_compile_options("${object}" PRIVATE -fno-lto)
  if(compiler MATCHES "Clang")
    # Clang refuses these two without link-time optimisation.
    target_compile_options("${object}" PRIVATE -fno-whole-program-vtables -fno-sanitize=cfi)
  endif()
  target_link_libraries("${object}" PRIVATE Tenon::headers)
  target_sources("${target}" PRIVATE "$<TARGET_OBJECTS:${object}>")
endfunction()
