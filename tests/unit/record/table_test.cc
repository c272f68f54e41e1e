#include <gmock/gmock.h>

#include "record/receipt.h"
#include "record/report.h"
#include "record/status.h"

namespace gputally {
namespace {

using testing::HasSubstr;

// Each CJK character takes two columns, and a combining accent none.
TEST(Tables, AReportLinesUpWithCjkNames) {
  const Report report{.keys = {"user"},
                      .rows = {{{"jose\u0301"}, {3600}, 1}, {{"山田太郎"}, {3600}, 1}}};
  EXPECT_EQ(ReportTable(report),
            "USER      HELD h  BUSY h  IDLE h   kWh  JOBS\n"
            "jose\u0301        1.00    0.00    1.00  0.00     1\n"
            "山田太郎    1.00    0.00    1.00  0.00     1\n"
            "total       2.00    0.00    2.00  0.00      \n");
}

TEST(Tables, SmallFiguresShowButAScriptAlwaysGetsHours) {
  const Report report{.keys = {"user"}, .rows = {{{"ada"}, {9, 0, 900}, 1}}};
  EXPECT_THAT(ReportTable(report, /*for_person=*/true),
              HasSubstr("HELD min  BUSY min  IDLE min    Wh  JOBS\nada        0.15 "));
  EXPECT_THAT(ReportTable(report),
              HasSubstr("HELD h  BUSY h  IDLE h     kWh  JOBS\nada    0.0025 "));
}

TEST(Tables, StatusLinesUpWithCjkNames) {
  const Status status{.queue = {{{.user = "김민준"}, "训练", 1}, {{.user = "ada"}, "default", 1}},
                      .gpus = {{.name = "加速卡", .standing = "free"}},
                      .processes = {{{.pid = 7, .owner = {.user = "山田太郎"}}}}};
  const std::string screen = StatusScreen(status);
  EXPECT_THAT(screen, HasSubstr("GPU  NAME    HEALTH  BUSY 1m  MEMORY  TEMP  POWER  STATE  OWNERS\n"
                                "0    加速卡  ok      -        - / -   -     -      free   -\n"));
  EXPECT_THAT(screen, HasSubstr("WAITING  WHO     POOL     WANTS  KEEPS FROM LATER JOBS\n"
                                "0s       김민준  训练     1 GPU  -\n"
                                "0s       ada     default  1 GPU  -\n"));
  EXPECT_THAT(screen, HasSubstr("GPU  PID  USER      MEMORY  AGE  COMMAND\n"
                                "0    7    山田太郎  -       -    -\n"));
}

TEST(Tables, AReceiptLinesUpWithCjkNames) {
  EXPECT_THAT(ReceiptText({.gpus = {ReceiptGpu({0, "GPU-0", "加速卡"}, {})}}),
              testing::AllOf(HasSubstr("GPU  NAME    HELD"), HasSubstr("\n0    加速卡    0s")));
}

}  // namespace
}  // namespace gputally
