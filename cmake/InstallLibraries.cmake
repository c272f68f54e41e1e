# Runs at install time; see Install.cmake.

include("${CMAKE_CURRENT_LIST_DIR}/InstallLicenses.cmake")

# Installs the shared libraries of PROGRAMS that belong to COMPONENT, each under its soname and with
# its licence.
function(gputally_install_libraries programs component destination)
  set(toolchain "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\\+\\+)\\.so")
  set(system "^lib(ssl|crypto|crypt)\\.so")

  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} RESOLVED_DEPENDENCIES_VAR own
       PRE_EXCLUDE_REGEXES ${toolchain} ${system})
  if(component STREQUAL "runtime")
    set(libraries ${own})
  else()
    file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} RESOLVED_DEPENDENCIES_VAR libraries
         PRE_EXCLUDE_REGEXES ${toolchain})
    list(REMOVE_ITEM libraries ${own})
  endif()

  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME soname)
    file(REAL_PATH "${library}" real_file)
    file(INSTALL DESTINATION "${CMAKE_INSTALL_PREFIX}/${destination}" TYPE FILE RENAME "${soname}"
         FILES "${real_file}")
    string(REGEX REPLACE "\\.so.*" "" name "${soname}")
    gputally_install_license_of(${name} "${real_file}")
  endforeach()
  set(CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_MANIFEST_FILES}" PARENT_SCOPE)
endfunction()
