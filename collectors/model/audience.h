#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/accounting/allocation.h"
#include "model/accounting/owner.h"
#include "model/health/event.h"

namespace gputally {

// Those for whom an answer is made, which decides the names that it may have. A name is anything
// that can point to a person: an owner's labels, a pid, and free text that people typed.
class Audience {
 public:
  // Sees everybody, by those labels.
  explicit Audience(PublishedLabels labels = PublishedLabels()) : labels_(std::move(labels)) {}

  // Sees no name at all.
  static Audience Strangers() { return Audience().Only({}); }

  // Sees only the owners whose `user` is one of these: a person's name, and their uid.
  Audience Only(std::vector<std::string> users) const;

  bool sees_all() const { return !users_.has_value(); }
  bool Sees(const Owner& owner) const;
  const PublishedLabels& labels() const { return labels_; }

  // Each gives its argument without what this audience may not see. An unseen owner has no labels.
  Owner Shown(const Owner& owner) const;
  std::vector<Owner> Shown(const std::vector<Owner>& owners) const;
  Allocation Shown(const Allocation& allocation) const;
  // Nothing for an error that another's program caused.
  std::optional<Event> Shown(Event event) const;

 private:
  PublishedLabels labels_;
  std::optional<std::vector<std::string>> users_;
};

}  // namespace gputally
