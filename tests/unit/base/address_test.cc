#include "base/address.h"

#include <gtest/gtest.h>

#include <stdexcept>

namespace gputally {
namespace {

using std::string_view_literals::operator""sv;

TEST(Addresses, ToListenOnAreWrittenAsTheyWereRead) {
  for (const char* text : {":0", "node-1.a_b:80", "10.0.0.7:65535", "[::1]:80"}) {
    EXPECT_EQ(ToString(ParseListenAddress(text)), text);
  }
  for (const std::string_view text :
       {""sv, "80"sv, ":65536"sv, "::1:80"sv, "[::1]"sv, "[]:80"sv, "[10.0.0.7]:80"sv,
        "[fe80::1%lo]:80"sv, "a b:80"sv, "[::1\0x]:80"sv}) {
    EXPECT_THROW(ParseListenAddress(text), std::invalid_argument) << text;
  }
}

TEST(Addresses, InARangeLoseTheirHostBits) {
  const AddressRange range = ParseAddressRange("10.255.2.3/9");
  const in6_addr network = ParseIpAddress("::ffff:10.128.0.0").value();
  EXPECT_TRUE(IN6_ARE_ADDR_EQUAL(&range.network, &network));
  EXPECT_EQ(range.bits, 105);
  EXPECT_TRUE(range.is_ipv4());
  EXPECT_FALSE(ParseAddressRange("::/0").is_ipv4());
  for (const std::string_view text : {""sv, "7"sv, "10.0.0"sv, "10.0.0.0/"sv, "10.0.0.0/33"sv,
                                      "::/129"sv, "node"sv, "10.0.0.7\0x"sv}) {
    EXPECT_THROW(ParseAddressRange(text), std::invalid_argument) << text;
  }
}

}  // namespace
}  // namespace gputally
