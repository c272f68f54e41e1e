#include "store/table_rescue.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <variant>

#include "base/text.h"
#include "store/page_rows.h"
#include "store/schema.h"

namespace gputally {
namespace {

// Checks the rows of one table against its columns, inserts them, and notes the holes between.
class TableCopier {
 public:
  TableCopier(sqlite::Connection& target, std::string table, bool has_rowid)
      : target_(target), table_(std::move(table)), has_rowid_(has_rowid) {
    sqlite::Statement rows = target.Prepare(
        "SELECT name, type, pk, dflt_value IS NOT NULL FROM pragma_table_info(?1) "
        "ORDER BY CASE WHEN ?2 THEN cid WHEN pk THEN pk ELSE cid + 1000 END");
    for (rows.With(table_, int{has_rowid}); rows.Step();)
      columns_.push_back({rows.Text(0), rows.Text(1), rows.Int(2) != 0, rows.Int(3) != 0});
  }

  void Add(PageRow row) {
    if (!Fits(row)) return NoteHole();
    for (size_t i = 0; i < row.values.size(); ++i) {
      if (has_rowid_ && columns_[i].is_key && row.values[i] == sqlite::Value())
        row.values[i] = *row.rowid;
    }
    // The schema gives some tables a first row.
    if (runs_.empty() && inserts_.empty()) target_.Execute("DELETE FROM " + table_);
    InsertFor(row.values.size()).WithAll(row.values).Step();
    if (target_.ChangedRows() == 0) return NoteHole();
    const int64_t* number = std::get_if<int64_t>(&row.values.front());
    const int64_t key = number != nullptr ? *number : 0;
    if (runs_.empty() || in_hole_) runs_.emplace_back(key, key);
    runs_.back().second = key;
    in_hole_ = false;
  }

  void NoteHole() {
    in_hole_ = true;
    starts_with_hole_ = starts_with_hole_ || runs_.empty();
  }

  std::vector<Hole> Holes() {
    if (runs_.empty()) return std::vector<Hole>(in_hole_ ? 1 : 0);
    std::ranges::sort(runs_);
    std::vector<Hole> holes;
    if (starts_with_hole_) holes.push_back({.before = runs_.front().first});
    for (size_t i = 1; i < runs_.size(); ++i) {
      const auto [after, before] = std::minmax(runs_[i - 1].second, runs_[i].first);
      holes.push_back({after, before});
    }
    if (in_hole_) holes.push_back({.after = runs_.back().second});
    return holes;
  }

 private:
  struct Column {
    std::string name;
    std::string type;
    bool is_key;
    bool has_default;
  };

  // A row lacks the columns that were added after it was written.
  bool Fits(const PageRow& row) const {
    const size_t count = row.values.size();
    if (row.rowid.has_value() != has_rowid_ || count == 0 || count > columns_.size()) return false;
    for (size_t i = 0; i < columns_.size(); ++i) {
      const bool wants_text = columns_[i].type == "TEXT" || columns_[i].type == "BLOB";
      const bool fits = i >= count
                            ? columns_[i].has_default
                            : std::holds_alternative<std::monostate>(row.values[i]) ||
                                  std::holds_alternative<std::string>(row.values[i]) == wants_text;
      if (!fits) return false;
    }
    return true;
  }

  sqlite::Statement& InsertFor(size_t count) {
    if (const auto known = inserts_.find(count); known != inserts_.end()) return known->second;
    std::vector<std::string> names;
    std::vector<std::string> values;
    for (size_t i = 0; i < count; ++i) {
      names.push_back(fmt::format("\"{}\"", columns_[i].name));
      values.emplace_back(columns_[i].type == "BLOB" ? "CAST(? AS BLOB)" : "?");
    }
    const std::string sql = fmt::format("INSERT OR IGNORE INTO {} ({}) VALUES ({})", table_,
                                        Join(names, ", "), Join(values, ", "));
    return inserts_.emplace(count, target_.Prepare(sql.c_str())).first->second;
  }

  sqlite::Connection& target_;
  std::string table_;
  bool has_rowid_;
  std::vector<Column> columns_;                  // In the order in which they are stored.
  std::map<size_t, sqlite::Statement> inserts_;  // By the number of columns.
  // The first and last key of each sequence of rows that has no hole.
  std::vector<std::pair<int64_t, int64_t>> runs_;
  bool in_hole_ = false;
  bool starts_with_hole_ = false;
};

// What a file's own list of tables says.
struct TableList {
  std::map<std::string, uint32_t> roots;
  bool is_whole = true;
};

TableList ListTables(PageFile& file) {
  TableList list;
  const auto on_row = [&](const PageRow& row) {
    // The type, the name, the table's name, the root page and the SQL.
    const bool fits = row.values.size() == 5 &&
                      std::holds_alternative<std::string>(row.values[1]) &&
                      std::holds_alternative<int64_t>(row.values[3]);
    if (fits) list.roots[std::get<std::string>(row.values[1])] = std::get<int64_t>(row.values[3]);
    list.is_whole = list.is_whole && fits;
  };
  ReadPageRows(file, 1, on_row, [&] { list.is_whole = false; });
  return list;
}

// Gives `target` the schema that the file has: by its header, or else by its number of tables.
void MakeSameSchema(PageFile& file, sqlite::Connection& target) {
  const int stated = file.version().value_or(0);
  RequireKnownVersion(stated);
  target.Execute("PRAGMA auto_vacuum = FULL");
  for (int version = kFirstSchemaVersion; version <= kSchemaVersion; ++version) {
    Migrate(target, version);
    const int64_t roots = target.Number("SELECT count(*) FROM sqlite_master WHERE rootpage");
    if (stated >= kFirstSchemaVersion ? version == stated : roots == file.CountRoots()) return;
  }
}

}  // namespace

std::map<std::string, std::vector<Hole>> RescueTables(const std::string& path,
                                                      sqlite::Connection& target,
                                                      const std::set<std::string>& skipped) {
  PageFile file(path);
  MakeSameSchema(file, target);
  const TableList list = ListTables(file);
  std::map<std::string, std::vector<Hole>> holes;
  target.Execute("BEGIN");
  for (sqlite::Statement tables =
           target.Prepare("SELECT name, rootpage, sql NOT LIKE '%WITHOUT ROWID' FROM sqlite_master "
                          "WHERE type = 'table'");
       tables.Step();) {
    const std::string table = tables.Text(0);
    if (skipped.contains(table)) continue;
    // With auto_vacuum, the same schema always puts a table's root on the same page.
    uint32_t root = list.is_whole ? 0 : tables.Int(1);
    if (const auto listed = list.roots.find(table); listed != list.roots.end())
      root = listed->second;
    TableCopier copier(target, table, tables.Int(2) != 0);
    ReadPageRows(
        file, root, [&](PageRow row) { copier.Add(std::move(row)); }, [&] { copier.NoteHole(); });
    if (std::vector<Hole> own = copier.Holes(); !own.empty()) holes[table] = std::move(own);
  }
  target.Execute("COMMIT");
  Migrate(target);
  return holes;
}

}  // namespace gputally
