# Runs at install time; see Install.cmake.

set(gputally_license_dir "${CMAKE_INSTALL_PREFIX}/share/doc/gputally/licenses")

# Installs FILE as NAME.txt, with the standard texts that a Debian notice only points at.
function(gputally_install_license name file)
  if(NOT EXISTS "${file}")
    message(WARNING "No licence was found for ${name}. Add it before passing this tree on.")
    return()
  endif()
  file(REAL_PATH "${file}" file)
  file(INSTALL DESTINATION "${gputally_license_dir}" TYPE FILE RENAME "${name}.txt" FILES "${file}")
  file(READ "${file}" notice)
  string(REGEX MATCHALL "/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]" texts "${notice}")
  foreach(text IN LISTS texts)
    if(EXISTS "${text}")
      file(INSTALL DESTINATION "${gputally_license_dir}/common" TYPE FILE FOLLOW_SYMLINK_CHAIN
           FILES "${text}")
    endif()
  endforeach()
  set(CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_MANIFEST_FILES}" PARENT_SCOPE)
endfunction()

# Sets `notice` and `version` to those of the Debian package that holds FILE, if one does.
function(gputally_find_debian_notice file)
  # dpkg knows a file under /lib or under /usr/lib, though the two are one directory.
  string(REGEX REPLACE "^/usr" "" file "${file}")
  execute_process(COMMAND dpkg-query --search "/usr${file}" "${file}" OUTPUT_VARIABLE owner
                  ERROR_QUIET)
  if(owner MATCHES "^(([a-z0-9.+-]+)(:[a-z0-9]+)?): ")
    set(notice "/usr/share/doc/${CMAKE_MATCH_2}/copyright" PARENT_SCOPE)
    execute_process(COMMAND dpkg-query --show "--showformat=\${source:Version}" "${CMAKE_MATCH_1}"
                    OUTPUT_VARIABLE version)
    string(REGEX REPLACE "^[0-9]+:" "" version "${version}")
    set(version "${version}" PARENT_SCOPE)
  endif()
endfunction()

# The same for a conda package. scripts/setup has put each one's notice beside its record.
function(gputally_find_conda_notice file)
  set(prefix "${file}")
  while(NOT prefix STREQUAL "/" AND NOT EXISTS "${prefix}/conda-meta")
    cmake_path(GET prefix PARENT_PATH prefix)
  endwhile()
  cmake_path(RELATIVE_PATH file BASE_DIRECTORY "${prefix}")
  file(GLOB records "${prefix}/conda-meta/*.json")
  foreach(record IN LISTS records)
    file(READ "${record}" package)
    string(FIND "${package}" "\"${file}\"" place)
    if(place GREATER -1)
      string(JSON version GET "${package}" version)
      cmake_path(REPLACE_EXTENSION record LAST_ONLY notice)
      set(notice "${record}" PARENT_SCOPE)
      set(version "${version}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

# Installs the notice of the package that holds FILE, as NAME_VERSION.txt. The version tells which
# source to get.
function(gputally_install_license_of name file)
  file(REAL_PATH "${file}" file)
  set(notice "")
  gputally_find_conda_notice("${file}")
  if(NOT notice)
    gputally_find_debian_notice("${file}")
  endif()
  if(notice)
    string(APPEND name "_${version}")
  endif()
  gputally_install_license("${name}" "${notice}")
  set(CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_MANIFEST_FILES}" PARENT_SCOPE)
endfunction()
