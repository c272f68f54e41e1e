# `cmake --install` makes a tree that can be moved, and needs only glibc from the machine that runs
# it; without GPUTALLY_PORTABLE, libstdc++ and libgcc too. Its components:
#   runtime           the programs in bin/, their libraries in lib/gputally/, the licences, and what
#                     packaging/ adds
#   system-libraries  libssl, libcrypto and what only they need, also in lib/gputally/. The .deb
#                     leaves these out and depends on the distribution's, which get security updates.
#   configuration     /etc/gputally, for the .deb and the RPM; installed only when asked for by name
#   debian            what only the .deb holds; likewise

set(library_dir lib/gputally)

set(linked_programs gputally gputally-cuda-probe gputally-test)
if(TARGET gputally-kubelet)
  list(APPEND linked_programs gputally-kubelet)
endif()

# Without BUILD_WITH_INSTALL_RPATH, CMake pads the built program's search path with empty
# entries, which mean the working directory.
set_target_properties(${linked_programs} PROPERTIES INSTALL_RPATH "$ORIGIN/../${library_dir}"
                      BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
# RPATH, unlike RUNPATH, also finds the libraries' own dependencies.
set_property(TARGET ${linked_programs} APPEND PROPERTY LINK_OPTIONS LINKER:--disable-new-dtags)
install(TARGETS ${linked_programs} DESTINATION bin COMPONENT runtime)

install(TARGETS gputally-fetch DESTINATION bin COMPONENT runtime)
install(CODE "file(RPATH_REMOVE FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/bin/gputally-fetch\")"
        COMPONENT runtime)

set(from_machine "^(ld-linux|lib(c|m|dl|rt|pthread|resolv)[.]so)")
if(GPUTALLY_PORTABLE)
  # Drops the build's own directories, where on a node anybody might put a library.
  foreach(program IN LISTS linked_programs)
    install(CODE "file(RPATH_SET FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/bin/${program}\"
                       NEW_RPATH \"\$ORIGIN/../${library_dir}\")" COMPONENT runtime)
  endforeach()
else()
  string(APPEND from_machine "|^lib(gcc_s|stdc[+][+])[.]so")
endif()

list(TRANSFORM linked_programs REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE program_files)
foreach(component runtime system-libraries)
  install(CODE "include(\"${CMAKE_CURRENT_LIST_DIR}/InstallLibraries.cmake\")
                gputally_install_libraries(\"${program_files}\" ${component} ${library_dir}
                                           \"${from_machine}\" \"${CMAKE_STRIP}\")"
          COMPONENT ${component})
endforeach()

# The licences of gputally, and of what is compiled into its programs.
function(gputally_license how name file)
  install(CODE "include(\"${CMAKE_CURRENT_FUNCTION_LIST_DIR}/InstallLicenses.cmake\")
                gputally_install_${how}(${name} \"${file}\")"
          COMPONENT runtime)
endfunction()

gputally_license(license gputally "${PROJECT_SOURCE_DIR}/LICENSE")
gputally_license(license_of CLI11 "${CLI11_CONFIG}")
gputally_license(license_of nlohmann-json "${nlohmann_json_CONFIG}")
if(TARGET gputally-kubelet)
  gputally_license(license_of protozero "${GPUTALLY_PROTOZERO_HEADER}")
endif()
if(EXISTS "${GPUTALLY_CIVETWEB_SOURCE_DIR}/src/civetweb.c")
  # Debian's notice also covers the MD5 and SHA-1 code, which upstream's leaves out.
  find_file(civetweb_license NAMES debian/copyright LICENSE.md
            PATHS "${GPUTALLY_CIVETWEB_SOURCE_DIR}" NO_DEFAULT_PATH NO_CACHE)
  gputally_license(license civetweb "${civetweb_license}")
endif()
