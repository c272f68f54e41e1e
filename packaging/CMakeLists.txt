# What is installed beside the programs, and how CPack wraps it. cmake/Install.cmake describes the
# components.

set(doc_dir share/doc/gputally)
set(data_dir share/gputally)

add_custom_command(OUTPUT gputally.1.gz
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/man/generate" $<TARGET_FILE:gputally> gputally.1.gz
  DEPENDS gputally man/generate man/gputally.1.in
  VERBATIM)
add_custom_target(man_page ALL DEPENDS gputally.1.gz)
add_dependencies(programs man_page)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME runtime)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/gputally.1.gz" DESTINATION share/man/man1)
install(FILES completion/gputally DESTINATION share/bash-completion/completions)
install(FILES systemd/gputally.service systemd/gputally-devices.service systemd/gputally-kmsg.socket
        DESTINATION lib/systemd/system)
install(FILES systemd/gputally.sysusers DESTINATION lib/sysusers.d RENAME gputally.conf)
install(FILES systemd/gputally.tmpfiles DESTINATION lib/tmpfiles.d RENAME gputally.conf)
install(FILES ../config/gputally.yaml DESTINATION ${data_dir})
install(PROGRAMS slurm/health-check slurm/prolog slurm/epilog slurm/test-epilog DESTINATION ${data_dir}/slurm)
install(PROGRAMS nhc/check DESTINATION ${data_dir}/nhc)
install(FILES nhc/nhc.conf DESTINATION ${data_dir}/nhc)
install(DIRECTORY node-problem-detector DESTINATION ${data_dir})
file(GLOB rules CONFIGURE_DEPENDS prometheus/*.yml)
install(FILES ${rules} DESTINATION ${data_dir}/prometheus)
file(GLOB dashboards CONFIGURE_DEPENDS grafana/*.json)
install(FILES ${dashboards} DESTINATION ${data_dir}/grafana)
file(GLOB front_pages CONFIGURE_DEPENDS ../README.md ../CHANGELOG.md)
install(FILES ${front_pages} DESTINATION ${doc_dir})
install(DIRECTORY ../docs DESTINATION ${doc_dir})
# Everyone may read it, since the client commands look up the socket there.
install(FILES ../config/gputally.yaml DESTINATION /etc/gputally COMPONENT configuration
        EXCLUDE_FROM_ALL)

# The packages promise what only this build gives.
if(NOT GPUTALLY_PORTABLE)
  return()
endif()

set(CPACK_PACKAGE_CONTACT "The gputally project <gputally@example.invalid>" CACHE STRING
    "Who answers for the packages")
add_subdirectory(deb)

set(CPACK_GENERATOR DEB RPM TGZ)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_FILE_NAME "gputally-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_MONOLITHIC_INSTALL ON)
set(CPACK_PROJECT_CONFIG_FILE "${CMAKE_CURRENT_SOURCE_DIR}/CPackOptions.cmake")
include(CPack)
