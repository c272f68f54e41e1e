if(NOT TARGET gputally-kubelet)
  add_test(NAME Sidecar.IsBuilt COMMAND sh -c [[
    echo "skipped: nghttp2 or protozero is missing"
    test "$GPUTALLY_TEST_REQUIRE_ALL" = 1 || exit 77
    exit 1]])
  set_tests_properties(Sidecar.IsBuilt PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

gputally_test(sidecar_test . gputally_sidecar PkgConfig::nghttp2)
add_dependencies(sidecar_test gputally-kubelet)
target_compile_definitions(sidecar_test PRIVATE SIDECAR="$<TARGET_FILE:gputally-kubelet>")
