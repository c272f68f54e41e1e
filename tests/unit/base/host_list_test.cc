#include "base/host_list.h"

#include <gmock/gmock.h>

#include <map>

namespace gputally {
namespace {

using testing::ElementsAre;

TEST(HostList, ExpandsSlurmsForm) {
  EXPECT_THAT(ExpandHosts("gpu[08-10,2],big:9000"),
              ElementsAre("gpu08", "gpu09", "gpu10", "gpu2", "big:9000"));
  EXPECT_THAT(ExpandHosts("r[1-2]n[9-10].lab"),
              ElementsAre("r1n9.lab", "r1n10.lab", "r2n9.lab", "r2n10.lab"));
  EXPECT_THAT(ExpandHosts(" a, b\r\na,,"), ElementsAre("a", "b"));
  EXPECT_THAT(ExpandHosts("[::1]:80,https://n[1-2]"),
              ElementsAre("[::1]:80", "https://n1", "https://n2"));
  EXPECT_THAT(ExpandHosts(""), ElementsAre());
}

TEST(HostList, NamesWhatIsWrong) {
  for (const auto& [list, cause] :
       std::map<std::string, std::string>{{"n[]", "empty"},
                                          {"n[2-1]", "no range"},
                                          {"n[a-b]", "no range"},
                                          {"n[1-2", "not HOST"},
                                          {"n/path", "not HOST"},
                                          {"me@n", "not HOST"},
                                          {"n[0-4000000000]", "over 20000"},
                                          {"n[1-999][1-999]", "over 20000"}}) {
    const std::string& text = list;
    EXPECT_THAT([&] { ExpandHosts(text); },
                testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr(cause)))
        << list;
  }
}

}  // namespace
}  // namespace gputally
