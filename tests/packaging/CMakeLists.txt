# Only the quick checks run under CTest. docs/testing.md lists the scripts that need root.

function(packaging_test name script)
  add_test(NAME Packaging.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/${script}" ${ARGN})
  set_tests_properties(Packaging.${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

packaging_test(TheUnitsAreValidAndConfined units $<TARGET_FILE:gputally>)
packaging_test(TheManPageAndCompletionKnowEveryCommandAndFlag manual $<TARGET_FILE:gputally>
               "${PROJECT_BINARY_DIR}/packaging/gputally.1.gz")
packaging_test(TheHealthChecksDrainOnlyWhenUnfitAndLiftOnlyTheirOwnDrain draining)
packaging_test(ThePrologAndEpilogKeepTheJobMapAndNeverFail prolog)

add_executable(busy_node guest/busy_node.cc)
set_target_properties(busy_node PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
target_link_libraries(busy_node PRIVATE fake_node)
