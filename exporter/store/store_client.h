#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "loop/off_loop.h"
#include "model/node.h"
#include "store/health_keeper.h"
#include "store/owner_counter_file.h"
#include "store/sqlite.h"
#include "store/store.h"
#include "store/usage_keeper.h"

namespace gputally {

// All that the daemon does with its state directory, on the loop. It fills the node from what was
// stored, stores what changes, reports as the source `state`, and reads for commands and the page.
class StoreClient {
 public:
  struct Options {
    StoreOptions store;   // With no directory, nothing is kept.
    Duration interval;    // Of the bills.
    Duration check_pace;  // How often the database is checked and trimmed.
    Duration timeout;     // After which a disk that blocks counts as failing.
  };

  // Each has threads of its own, so that no client on the network holds up a command on the node,
  // and no long report a receipt.
  enum class Lane { kLocal, kRemote, kRemoteReceipts };

  // `on_change` is called when the store has changed the node.
  StoreClient(EventLoop& loop, Node& node, const Options& options, std::function<void()> on_change);

  // Call after each review of the node, with its events.
  void Take(std::vector<Event> events) { health_.Take(std::move(events)); }

  // These call back within seconds however sick the disk is. `failure` is empty if all so far is in
  // the database, or nothing is meant to be. The first covers faults, drains and events.
  void AfterSavingEvents(OffLoop::Then then);
  // The same, but it waits for up to half a minute for a disk that is only slow.
  void AfterSavingEventsPatiently(OffLoop::Then then, int tries = 15);
  // Covers the bills too.
  void AfterSavingUsage(OffLoop::Then then);

  // Runs `reading` on another thread, where it may outlive this object. Then calls back, with why
  // it failed or with nothing. If it meets damage, it is run again once that has been salvaged.
  void Read(const std::function<void(sqlite::Connection&)>& reading, const OffLoop::Then& then,
            Lane lane = Lane::kLocal);
  // The same after a failure to save. While the disk refuses writes, the database that `reading`
  // gets has the usage and events that wait in memory, if `is_current` says so.
  void ReadWithUnsaved(std::function<void(sqlite::Connection&, bool is_current)> reading,
                       const OffLoop::Then& then, Lane lane);
  // See Store::Verify. Only if it is enabled.
  void Verify() { store_->Verify(); }

  // Takes the name out of the node, and then out of the database and its log. `then` is called
  // however long that takes. See Node::ForgetUser.
  void ForgetUser(const std::string& user, OffLoop::Then then);

  // Whether the store has been read, and has since refused a write.
  bool RefusesWrites() const;
  // Empty until the store has been opened.
  const std::string& directory() const { return directory_; }
  // False if state.directory is empty.
  bool enabled() const { return store_ != nullptr; }
  // Why there is no usage to read; empty if there is.
  std::string WhyNoRecord() const;
  // Whether the tables lack the start or the end of a job.
  bool has_job_news() const { return usage_.has_job_news(); }
  // The latest of this run, oldest first.
  const std::deque<Event>& recent_events() const { return health_.recent_events(); }

  OwnerCounterFile& counters() { return counters_; }

  // Runs the loop until all is stored and the database is closed, or until the deadline.
  void ShutDown(Time deadline);

 private:
  void OnOpen(const StoreContents& contents);
  void OnResult(const std::string& failure);
  std::string WhyNotOpen() const;
  // Lets go of the names in memory and in the totals that are older than state.retain.
  void ExpireNames();
  // Reads the month totals, unless that is done for the current record.
  void RenewMonths();
  // Stores all that waits in memory, and then calls Store::Erase.
  void SaveAndErase(const std::string& user, OffLoop::Then then);
  void TryToRead(const std::function<void(sqlite::Connection&)>& reading, bool is_last_try,
                 const OffLoop::Then& then, Lane lane);

  EventLoop& loop_;
  Node& node_;
  std::function<void()> on_change_;
  Duration retain_;
  std::string directory_;  // Empty until the store has been opened.
  std::string record_with_months_;
  bool is_reading_months_ = false;
  std::string other_record_;   // As in StoreContents.
  bool was_replaced_ = false;  // Whether the database is no longer the one that was read.
  std::unique_ptr<Store> store_;
  HealthKeeper health_;
  UsageKeeper usage_;
  OwnerCounterFile counters_;
  OffLoop readers_;
  OffLoop remote_reader_;
  OffLoop receipt_reader_;
  EventLoop::Timer check_;
};

}  // namespace gputally
