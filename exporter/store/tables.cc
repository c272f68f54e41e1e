#include "store/tables.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <optional>
#include <string>
#include <utility>

#include "store/board_table.h"
#include "store/schema.h"

namespace gputally {
namespace {

using sqlite::Statement;

std::vector<Fault> FaultsIn(Statement& rows) {
  std::vector<Fault> faults;
  while (rows.Step()) {
    const auto* term = std::ranges::find(kReasons, rows.Text(0), &Term<Reason>::name);
    if (term == std::end(kReasons)) continue;
    faults.push_back(
        {.reason = term->key, .code = rows.Int(1), .detail = rows.Text(2), .since = rows.Time(3)});
  }
  return faults;
}

Event EventIn(const Statement& row) {
  return {.time = row.Time(1),
          .kind = row.Text(2),
          .gpu = row.IsNull(3) ? std::nullopt : std::optional(row.Int(3)),
          .uuid = row.Text(4),
          .pci_address = row.Text(5),
          .reason = row.Text(6),
          .code = row.Int(7),
          .text = row.Text(8)};
}

std::vector<Owner> OwnersIn(Statement& rows) {
  std::vector<Owner> owners;
  std::optional<int64_t> current;
  while (rows.Step()) {
    if (std::exchange(current, rows.Int64(0)) != rows.Int64(0)) owners.emplace_back();
    const auto* label = std::ranges::find(kOwnerLabels, rows.Text(1), &OwnerLabel::name);
    if (label != std::end(kOwnerLabels)) owners.back().*label->part = rows.Text(2);
  }
  return owners;
}

// Newest first. An event's owners are read only if it is wanted.
void ForEachEvent(sqlite::Connection& database, const EventListQuery& query,
                  const std::function<bool(const Event&)>& wants,
                  const std::function<void(Event)>& take) {
  Statement rows = database.Prepare(
      "SELECT * FROM events WHERE time_unix_us BETWEEN ? AND ? AND "
      "(? OR kind NOT IN ('xid', 'sxid')) ORDER BY time_unix_us DESC, id DESC");
  Statement owners = database.Prepare(
      "SELECT owner, label, value FROM event_owners WHERE event_id = ? ORDER BY owner");
  for (rows.With(query.since, query.until, int{query.with_xids}); rows.Step();) {
    Event event = EventIn(rows);
    if (!wants(event)) continue;
    event.owners = OwnersIn(owners.With(rows.Int64(0)));
    take(std::move(event));
  }
}

void InsertOwners(Statement& insert, int64_t event_id, const std::vector<Owner>& owners) {
  int position = 0;
  for (const Owner& owner : owners) {
    for (const OwnerLabel& label : kOwnerLabels) {
      // An owner with no label at all still needs one row.
      const bool is_placeholder = &label == kOwnerLabels && owner == Owner();
      if ((owner.*label.part).empty() && !is_placeholder) continue;
      insert.With(event_id, position, std::string(label.name), owner.*label.part).Step();
    }
    ++position;
  }
}

}  // namespace

HealthRecord SelectRecord(sqlite::Connection& database) {
  HealthRecord record;
  Statement node =
      database.Prepare("SELECT boot_id, driver_version, log_sequence, log_since_boot_us FROM node");
  if (node.Step()) {
    record.boot_id = node.Text(0);
    record.driver_version = node.Text(1);
    if (!node.IsNull(2)) {
      record.log_position = {static_cast<uint64_t>(node.Int64(2)), Duration(node.Int64(3))};
    }
  }
  Statement gpus = database.Prepare(
      "SELECT id, number, uuid, name, pci_bus_id, energy_counter_joules, most_links, "
      "cured_unix_us FROM gpus ORDER BY id");
  Statement faults = database.Prepare(
      "SELECT reason, code, detail, since_unix_us FROM faults WHERE gpu_id = ? ORDER BY id");
  while (gpus.Step()) {
    KnownGpu& gpu = record.gpus.emplace_back();
    gpu.number = gpus.Int(1);
    gpu.uuid = gpus.Text(2);
    gpu.name = gpus.Text(3);
    gpu.pci_bus_id = gpus.Text(4);
    if (!gpus.IsNull(5)) gpu.energy_counter = gpus.Real(5);
    gpu.most_links = gpus.Int(6);
    if (!gpus.IsNull(7)) gpu.cured = gpus.Time(7);
    gpu.faults = FaultsIn(faults.With(gpus.Int64(0)));
  }
  record.boards = SelectBoards(database);
  if (SchemaVersion(database) < 3) return record;
  Statement provable = database.Prepare("SELECT uuid FROM provable_resets");
  while (provable.Step()) {
    const auto gpu = std::ranges::find(record.gpus, provable.Text(0), &KnownGpu::uuid);
    if (gpu != record.gpus.end()) gpu->reset_is_provable = true;
  }
  Statement loss = database.Prepare("SELECT cause FROM health_loss");
  if (loss.Step()) record.loss = loss.Text(0);
  return record;
}

void ReplaceRecord(sqlite::Connection& database, const HealthRecord& record) {
  database.Execute(
      "DELETE FROM faults; DELETE FROM gpus; DELETE FROM provable_resets; DELETE FROM health_loss");
  ReplaceBoards(database, record.boards);
  if (!record.loss.empty())
    database.Prepare("INSERT INTO health_loss VALUES (?)").With(record.loss).Step();
  std::optional<int64_t> sequence;
  std::optional<int64_t> since_boot;
  if (record.log_position) {
    sequence = static_cast<int64_t>(record.log_position->sequence);
    since_boot = record.log_position->since_boot.count();
  }
  database.Prepare("REPLACE INTO node VALUES (1, ?, ?, ?, ?)")
      .With(record.boot_id, record.driver_version, sequence, since_boot)
      .Step();
  Statement gpus = database.Prepare("INSERT INTO gpus VALUES (?, ?, ?, ?, ?, ?, ?, ?)");
  Statement faults = database.Prepare("INSERT INTO faults VALUES (NULL, ?, ?, ?, ?, ?)");
  Statement provable = database.Prepare("INSERT INTO provable_resets VALUES (?)");
  int id = 0;
  for (const KnownGpu& gpu : record.gpus) {
    gpus.With(++id, gpu.number, gpu.uuid, gpu.name, gpu.pci_bus_id, gpu.energy_counter,
              gpu.most_links, gpu.cured)
        .Step();
    if (gpu.reset_is_provable) provable.With(gpu.uuid).Step();
    for (const Fault& fault : gpu.faults) {
      faults.With(id, std::string(NameOf(fault.reason)), fault.code, fault.detail, fault.since)
          .Step();
    }
  }
}

std::vector<Event> SelectEvents(sqlite::Connection& database, const EventQuery& query) {
  std::vector<Event> events;
  ForEachEvent(
      database, {query},
      [&](const Event& event) { return events.size() < query.limit && query.Matches(event); },
      [&](Event event) { events.push_back(std::move(event)); });
  std::ranges::reverse(events);
  return events;
}

std::vector<ListedEvent> SelectEventList(sqlite::Connection& database,
                                         const EventListQuery& query) {
  EventLister lister(query);
  ForEachEvent(database, query, std::bind_front(&EventLister::Wants, &lister),
               std::bind_front(&EventLister::Add, &lister));
  return std::move(lister).Finish();
}

std::vector<Event> SelectFaultEvents(sqlite::Connection& database, const HealthRecord& record) {
  std::vector<Event> events;
  for (const KnownGpu& gpu : record.gpus) {
    for (const Fault& fault : gpu.faults) {
      std::ranges::move(
          SelectEvents(database, {.since = fault.since, .gpu = gpu.uuid, .until = fault.since}),
          std::back_inserter(events));
    }
  }
  return events;
}

int64_t NextEventId(sqlite::Connection& database) {
  return database.Number("SELECT coalesce(max(id), 0) + 1 FROM events");
}

void InsertEvents(sqlite::Connection& database, int64_t first_id,
                  const std::vector<Event>& events) {
  database.Prepare("DELETE FROM events WHERE id >= ?").With(first_id).Step();
  Statement rows = database.Prepare("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)");
  Statement owners = database.Prepare("REPLACE INTO event_owners VALUES (?, ?, ?, ?)");
  int64_t id = first_id;
  for (const Event& event : events) {
    rows.With(id, event.time, event.kind, event.gpu, event.uuid, event.pci_address, event.reason,
              event.code, event.text)
        .Step();
    InsertOwners(owners, id++, event.owners);
  }
}

void AddMissingEvents(sqlite::Connection& database, const std::vector<Event>& events) {
  Statement same = database.Prepare(
      "SELECT 1 FROM events WHERE time_unix_us = ? AND (kind, uuid, reason, code) = (?, ?, ?, ?)");
  std::vector<Event> missing;
  std::ranges::copy_if(events, std::back_inserter(missing), [&](const Event& event) {
    return !same.With(event.time, event.kind, event.uuid, event.reason, event.code).Step();
  });
  InsertEvents(database, NextEventId(database), missing);
}

int64_t DeleteEvents(sqlite::Connection& database, WallTime before, int64_t limit) {
  database
      .Prepare(
          "DELETE FROM events WHERE id IN "
          "(SELECT id FROM events WHERE time_unix_us < ? ORDER BY time_unix_us, id LIMIT ?)")
      .With(before, limit)
      .Step();
  return database.ChangedRows();
}

}  // namespace gputally
