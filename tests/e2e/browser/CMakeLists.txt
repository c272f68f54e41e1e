add_library(browser_driver STATIC driver/browser.cc)
target_link_libraries(browser_driver PUBLIC test_support PRIVATE nlohmann_json::nlohmann_json)
target_precompile_headers(browser_driver REUSE_FROM test_support)

gputally_test(browser_test . browser_driver e2e_harness)
