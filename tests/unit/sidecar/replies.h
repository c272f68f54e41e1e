#pragma once

#include <protozero/pbf_writer.hpp>
#include <string>

#include "base/file.h"

namespace gputally {

// What a kubelet 1.34 answered, on a node whose device plugin offered made-up GPUs.
inline std::string RealReply(const std::string& name = "list-reply.bin") {
  return ReadFile(GPUTALLY_SOURCE_DIR "/tests/unit/sidecar/samples/" + name).value();
}

// A reply with one pod in the namespace nlp. Replies joined end to end are one reply.
inline std::string PodReply(const std::string& name, const std::string& gpu) {
  std::string message;
  {
    protozero::pbf_writer reply(message);
    protozero::pbf_writer pod(reply, 1);
    pod.add_string(1, name);
    pod.add_string(2, "nlp");
    protozero::pbf_writer container(pod, 3);
    container.add_string(1, "main");
    protozero::pbf_writer devices(container, 2);
    devices.add_string(1, "nvidia.com/gpu");
    devices.add_string(2, gpu);
  }
  return message;
}

}  // namespace gputally
