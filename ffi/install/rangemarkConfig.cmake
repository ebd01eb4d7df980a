# rangemark::header     rangemark.h alone, with no link dependency on rangemark
# rangemark::rangemark  the same, with librangemark.so and rangemark_api.h
if(NOT TARGET rangemark::header)
  get_filename_component(_rangemark_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

  add_library(rangemark::header INTERFACE IMPORTED)
  set_target_properties(rangemark::header PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_rangemark_prefix}/include"
    INTERFACE_LINK_LIBRARIES "${CMAKE_DL_LIBS}")

  add_library(rangemark::rangemark SHARED IMPORTED)
  set_target_properties(rangemark::rangemark PROPERTIES
    IMPORTED_LOCATION "${_rangemark_prefix}/lib/librangemark.so.0"
    IMPORTED_SONAME librangemark.so.0
    INTERFACE_LINK_LIBRARIES rangemark::header)

  unset(_rangemark_prefix)
endif()
