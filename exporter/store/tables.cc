#include "store/tables.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <string>
#include <utility>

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
  return record;
}

void ReplaceRecord(sqlite::Connection& database, const HealthRecord& record) {
  database.Execute("DELETE FROM faults; DELETE FROM gpus");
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
  int id = 0;
  for (const KnownGpu& gpu : record.gpus) {
    gpus.With(++id, gpu.number, gpu.uuid, gpu.name, gpu.pci_bus_id, gpu.energy_counter,
              gpu.most_links, gpu.cured)
        .Step();
    for (const Fault& fault : gpu.faults) {
      faults.With(id, std::string(NameOf(fault.reason)), fault.code, fault.detail, fault.since)
          .Step();
    }
  }
}

std::vector<Event> SelectEvents(sqlite::Connection& database, const EventQuery& query) {
  Statement rows = database.Prepare(
      "SELECT id, time_unix_us, kind, gpu, uuid, pci_address, reason, code, text FROM events "
      "WHERE time_unix_us BETWEEN ? AND ? ORDER BY time_unix_us DESC, id DESC");
  Statement owners = database.Prepare(
      "SELECT owner, label, value FROM event_owners WHERE event_id = ? ORDER BY owner");
  std::vector<Event> events;
  rows.With(query.since, query.until);
  while (events.size() < query.limit && rows.Step()) {
    Event event = {.time = rows.Time(1),
                   .kind = rows.Text(2),
                   .gpu = rows.IsNull(3) ? std::nullopt : std::optional(rows.Int(3)),
                   .uuid = rows.Text(4),
                   .pci_address = rows.Text(5),
                   .reason = rows.Text(6),
                   .code = rows.Int(7),
                   .text = rows.Text(8)};
    if (!query.Matches(event)) continue;
    event.owners = OwnersIn(owners.With(rows.Int64(0)));
    events.push_back(std::move(event));
  }
  std::ranges::reverse(events);
  return events;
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
