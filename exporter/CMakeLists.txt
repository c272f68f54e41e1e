add_subdirectory(http)

gputally_box(loop loop)
target_link_libraries(gputally_loop PUBLIC gputally_base gputally_model)

gputally_box(record record)
target_link_libraries(gputally_record PUBLIC gputally_base gputally_model
                      nlohmann_json::nlohmann_json)

gputally_box(store store)
target_link_libraries(gputally_store PUBLIC gputally_loop gputally_record PkgConfig::sqlite)

gputally_box(supervisor supervisor)
target_link_libraries(gputally_supervisor PUBLIC gputally_loop gputally_config gputally_sources
                      PRIVATE nlohmann_json::nlohmann_json)

gputally_box(control control)
target_link_libraries(gputally_control PUBLIC gputally_supervisor gputally_store)

gputally_box(overview overview)
target_link_libraries(gputally_overview PUBLIC gputally_record
                      PRIVATE gputally_metrics)
file(READ overview/page.js page_script)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS overview/page.js)
file(CONFIGURE OUTPUT generated/page_script.inc CONTENT "R\"js(@page_script@)js\"\n" @ONLY)
target_include_directories(gputally_overview PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")

gputally_box(daemon daemon)
target_link_libraries(gputally_daemon PUBLIC gputally_control gputally_http gputally_metrics
                      gputally_overview)

gputally_box(cluster cluster)
target_link_libraries(gputally_cluster PUBLIC gputally_control)
add_subdirectory(cluster/fetch)

gputally_box(tester tester)
target_link_libraries(gputally_tester PUBLIC gputally_control)

gputally_box(cli cli)
target_link_libraries(gputally_cli PUBLIC gputally_cluster PRIVATE gputally_daemon gputally_tester CLI11::CLI11)

add_executable(gputally main.cc)
target_link_libraries(gputally PRIVATE gputally_cli)
add_dependencies(gputally gputally-fetch)
add_dependencies(programs gputally)
