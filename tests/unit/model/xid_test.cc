#include "model/health/xid.h"

#include <gtest/gtest.h>

namespace gputally {
namespace {

TEST(XidClass, ALinkErrorIsANoticeThatMayBeFatal) {
  for (const int xid : {144, 145, 146, 147, 148, 149, 150, 159, 166, 170}) {
    EXPECT_EQ(MeaningOf(xid).cause, XidCause::kNotice) << xid;
    EXPECT_TRUE(MeaningOf(xid).may_be_fatal) << xid;
  }
}

TEST(XidClass, AJobsErrorOrACorrectedOneLeavesTheGpuFit) {
  for (const int xid : {13, 31, 47, 63, 65, 73, 108, 142, 168, 171, 172, 174, 176, 177}) {
    EXPECT_NE(MeaningOf(xid).cause, XidCause::kHardware) << xid;
    EXPECT_FALSE(MeaningOf(xid).may_be_fatal) << xid;
  }
}

TEST(XidClass, ADisplayErrorOrTheDriversOwnIsANotice) {
  for (const int xid : {9, 12, 14, 15, 16, 19, 56, 111, 112, 113, 114, 115, 116, 117, 118}) {
    EXPECT_EQ(MeaningOf(xid).cause, XidCause::kNotice) << xid;
    EXPECT_FALSE(MeaningOf(xid).may_be_fatal) << xid;
  }
}

TEST(XidClass, NoCodeOfTheCatalogIsAFaultMerelyForBeingUnknown) {
  for (int xid = 1; xid <= 177; ++xid)
    EXPECT_NE(MeaningOf(xid).description, MeaningOf(999).description) << xid;
}

TEST(XidClass, AFaultIsNamedAndAnUnknownCodeIsAFaultToo) {
  const XidMeaning unknown = MeaningOf(999);
  EXPECT_EQ(unknown.cause, XidCause::kHardware);
  for (const int xid : {48, 74, 79, 119, 151, 155, 167, 169, 173, 175, 182}) {
    EXPECT_EQ(MeaningOf(xid).cause, XidCause::kHardware) << xid;
    EXPECT_NE(MeaningOf(xid).description, unknown.description) << xid;
  }
}

}  // namespace
}  // namespace gputally
