#include "record/event_list.h"

#include <gmock/gmock.h>

namespace gputally {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

Event Xid(Duration at, int code, int gpu = 0, const std::string& user = "ada") {
  return {.time = WallTime(at),
          .kind = "xid",
          .gpu = gpu,
          .code = code,
          .text = "Xid " + std::to_string(code) + ".",
          .owners = {{.user = user}}};
}

Event Other(Duration at, const std::string& kind, int gpu = 0) {
  return {.time = WallTime(at), .kind = kind, .gpu = gpu, .text = kind};
}

// `events` are oldest first.
EventList ListOf(const std::vector<Event>& events, const EventListQuery& query = {}) {
  return {ListEvents({events.begin(), events.end()}, query)};
}

std::vector<std::string> TextsOf(const EventList& list) {
  std::vector<std::string> texts;
  texts.reserve(list.events.size());
  for (const Event& event : list.events) texts.push_back(event.text);
  return texts;
}

TEST(EventList, ThreeHoursOfOneXidAreOneLine) {
  std::vector<Event> events = {Xid(1s, 48), Other(1s, "fault")};
  for (Duration at = 2s; at <= 3h + 2s; at += 1s) events.push_back(Xid(at, 13));
  const EventList list = ListOf(events, {{.limit = 12}});
  EXPECT_THAT(TextsOf(list),
              ElementsAre("Xid 48.", "fault", "Xid 13 (at least 10801 times in 3h)"));
  EXPECT_FALSE(list.Reaches(12));

  const auto sent = ParseJson<std::vector<ListedEvent>>(JsonText(EncodeJson(list.events)));
  EXPECT_EQ(sent.at(0).count, 1);
  EXPECT_EQ(sent.at(2).count, 10801);
  EXPECT_EQ(sent.at(2).time, WallTime(2s));
  EXPECT_EQ(sent.at(2).last, WallTime(3h + 2s));
}

TEST(EventList, FloodsThatInterleaveAreEachFolded) {
  EXPECT_THAT(TextsOf(ListOf({Xid(1s, 13), Xid(2s, 43), Xid(3s, 13), Xid(5s, 43)})),
              ElementsAre("Xid 13 (at least 2 times in 2s)", "Xid 43 (at least 2 times in 3s)"));
}

TEST(EventList, AnotherGpuAnotherOwnerOrALongGapStartsANewLine) {
  EXPECT_EQ(ListOf({Xid(1s, 13), Xid(2s, 13, 1), Xid(3s, 13, 0, "bob"), Xid(2h, 13)}).events.size(),
            4);
}

TEST(EventList, AnXidThatComesBackAfterItsCureStartsANewLine) {
  EXPECT_THAT(TextsOf(ListOf({Xid(1s, 48), Other(1s, "fault"), Other(2s, "cleared", 1), Xid(3s, 48),
                              Other(4s, "cleared"), Xid(5s, 48), Other(5s, "fault")})),
              ElementsAre("Xid 48 (at least 2 times in 2s)", "fault", "cleared", "cleared",
                          "Xid 48.", "fault"));
}

TEST(EventList, AFloodThatCannotBeFoldedCrowdsOutOnlyItsOwnClass) {
  for (const Event& flood : {Xid(0s, 13), Xid(0s, 119), Other(0s, "sxid")}) {
    std::vector<Event> events = {Other(1s, "fault"), Xid(2s, flood.code == 119 ? 13 : 48)};
    for (int i = 0; i < 100; ++i) {
      events.push_back(flood);
      events.back().time = WallTime(3s + i * 1s);
      events.back().owners = {{.slurm_job = std::to_string(i)}};
    }
    const EventList list = ListOf(events, {{.limit = 3}});
    EXPECT_THAT(std::vector<Event>(list.events.begin(), list.events.end()),
                ElementsAre(events[0], events[1], events[99], events[100], events[101]));
    EXPECT_TRUE(list.Reaches(3));
  }
}

TEST(EventList, XidsCanBeLeftOut) {
  EXPECT_THAT(TextsOf(ListOf({Xid(1s, 48), Other(1s, "fault"), Other(2s, "sxid")}, {{}, false})),
              ElementsAre("fault"));
}

}  // namespace
}  // namespace gputally
