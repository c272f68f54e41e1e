add_subdirectory(http)

gputally_box(loop loop)
target_link_libraries(gputally_loop PUBLIC gputally_base gputally_model)

gputally_box(store store)
target_link_libraries(gputally_store PUBLIC gputally_base gputally_model PkgConfig::sqlite
                      nlohmann_json::nlohmann_json)

gputally_box(supervisor supervisor)
target_link_libraries(gputally_supervisor PUBLIC gputally_loop gputally_config gputally_sources gputally_store
                      PRIVATE nlohmann_json::nlohmann_json)

gputally_box(control control)
target_link_libraries(gputally_control PUBLIC gputally_supervisor nlohmann_json::nlohmann_json)

gputally_box(overview overview)
target_link_libraries(gputally_overview PUBLIC gputally_model gputally_base
                      PRIVATE gputally_metrics)
file(READ overview/page.js page_script)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS overview/page.js)
file(CONFIGURE OUTPUT generated/page_script.inc CONTENT "R\"js(@page_script@)js\"\n" @ONLY)
target_include_directories(gputally_overview PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")

gputally_box(commands commands daemon)
target_link_libraries(gputally_commands
  PUBLIC gputally_supervisor
  PRIVATE gputally_control gputally_http gputally_metrics gputally_overview CLI11::CLI11
          nlohmann_json::nlohmann_json)

add_executable(gputally main.cc)
target_link_libraries(gputally PRIVATE gputally_commands)
add_dependencies(programs gputally)
