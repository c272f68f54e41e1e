#include "model/boards/weakness.h"

#include <algorithm>

#include "model/health/remedy.h"

namespace gputally {
namespace {

Term<WeakReason> TermFor(const Weakness& weakness) {
  const auto* term = std::ranges::find(kWeakReasons, weakness.reason, &Term<WeakReason>::name);
  return term == std::end(kWeakReasons) ? Term<WeakReason>{.meaning = "It is weak."} : *term;
}

}  // namespace

std::string Explain(const Weakness& weakness) {
  return std::string(TermFor(weakness).meaning) + " (" + weakness.detail + ")";
}

std::string RemedyFor(int gpu, const Weakness& weakness) {
  std::string remedy = std::string(TermFor(weakness).remedy) +
                       " To accept it as it is, run `gputally clear-fault --weak <gpu>`.";
  FillIn(remedy, "<gpu>", std::to_string(gpu));
  return remedy;
}

}  // namespace gputally
