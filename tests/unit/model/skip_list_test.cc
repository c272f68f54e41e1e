#include "model/inventory/skip_list.h"

#include <gmock/gmock.h>

#include <optional>

#include "model/inventory/pci_address.h"

namespace gputally {
namespace {

TEST(PciAddress, EveryUsualSpellingIsTheSameAddress) {
  for (const char* text : {"0000:3b:00.0", "00000000:3B:00.0", "3b:00.0", "0000:3b:00", "3B:0"}) {
    EXPECT_EQ(CanonicalPciAddress(text), "0000:3b:00.0") << text;
  }
  for (const char* text : {"", "3b", "3b.0", "1:2:3:4.0", "../3b:00.0", "GPU-3b:00", "3b:00."}) {
    EXPECT_EQ(CanonicalPciAddress(text), std::nullopt) << text;
  }
}

TEST(SkipList, TellsIndexesAddressesAndUuidsApart) {
  const SkipList list({"01", "3B:00.0", "GPU-AB"});
  EXPECT_TRUE(list.HasIndex(1));
  EXPECT_TRUE(list.HasAddress("00000000:3b:00.0"));
  EXPECT_TRUE(list.HasName("GPU-ab"));
  EXPECT_FALSE(list.HasIndex(0) || list.HasAddress("") || list.HasName("01") ||
               list.HasName("GPU-a"));
}

}  // namespace
}  // namespace gputally
