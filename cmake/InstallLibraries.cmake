# Runs at install time; see Install.cmake.

include("${CMAKE_CURRENT_LIST_DIR}/InstallLicenses.cmake")

# Installs the shared libraries of PROGRAMS that belong to COMPONENT, each under its soname and with
# its licence. Those whose names match FROM_MACHINE are left out.
function(gputally_install_libraries programs component destination from_machine strip)
  set(system "^lib(ssl|crypto)\\.so")

  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} RESOLVED_DEPENDENCIES_VAR own
       PRE_EXCLUDE_REGEXES ${from_machine} ${system})
  if(component STREQUAL "runtime")
    set(libraries ${own})
  else()
    file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} RESOLVED_DEPENDENCIES_VAR libraries
         PRE_EXCLUDE_REGEXES ${from_machine})
    list(REMOVE_ITEM libraries ${own})
  endif()

  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME soname)
    file(REAL_PATH "${library}" real_file)
    file(INSTALL DESTINATION "${CMAKE_INSTALL_PREFIX}/${destination}" TYPE FILE RENAME "${soname}"
         FILES "${real_file}")
    if(CMAKE_INSTALL_DO_STRIP)
      execute_process(COMMAND "${strip}" --strip-unneeded "${soname}" COMMAND_ERROR_IS_FATAL ANY
                      WORKING_DIRECTORY "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/${destination}")
    endif()
    string(REGEX REPLACE "\\.so.*" "" name "${soname}")
    gputally_install_license_of(${name} "${real_file}")
  endforeach()
  set(CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_MANIFEST_FILES}" PARENT_SCOPE)
endfunction()
