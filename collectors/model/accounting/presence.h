#pragma once

#include <deque>
#include <vector>

#include "model/accounting/attribution.h"

namespace gputally {

// Who has been on one GPU lately, so that an event can name them even after they have gone.
class Presence {
 public:
  // Of a bill whose processes were listed.
  void Note(const Bill& bill);

  // Nobody, if the GPU was not being watched at about that time.
  std::vector<Owner> At(WallTime time) const;

 private:
  struct Spell {
    WallTime from;
    WallTime to;
    std::vector<Owner> owners;
  };

  std::deque<Spell> spells_;
};

}  // namespace gputally
