gputally_test(http_test . gputally_http civetweb OpenSSL::Crypto PkgConfig::crypt)
