// gputally-fetch makes many HTTP requests at once, for gputally's commands.
//
// Its input is pairs of a key and a value, each ended by a zero byte. `url` adds a request, and
// `form` makes the latest a POST. The other keys are settings for all of them. As each request
// ends, it prints
//
//   INDEX STATUS BYTES\n
//
// and then the body. The status is 0 if there is no whole answer, and the body then says why.

#include <curl/curl.h>
#include <dlfcn.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <iostream>
#include <map>
#include <string>
#include <utility>

// The library is loaded while running, so that one build suits every distribution's.
#define LIBCURL(name) reinterpret_cast<decltype(&curl_##name)>(Symbol("curl_" #name))

namespace {

constexpr size_t kMaxBodyBytes = size_t{64} << 20U;
constexpr size_t kMaxBytesInFlight = size_t{1} << 30U;
constexpr long kConnectMilliseconds = 5000;

void* Symbol(const char* name) {
  static void* const library = dlopen("libcurl.so.4", RTLD_LAZY);
  void* symbol = library == nullptr ? nullptr : dlsym(library, name);
  if (symbol != nullptr) return symbol;
  std::cerr << "gputally: asking a cluster needs libcurl (libcurl4 on Debian and Ubuntu): "
            << dlerror() << '\n';
  std::exit(1);
}

struct Request {
  size_t index = 0;
  size_t* bytes_in_flight = nullptr;
  std::string url;
  std::string form;
  std::string body;
};

struct Job {
  std::deque<Request> requests;
  std::map<std::string, std::string> settings;
  curl_slist* headers = nullptr;
  size_t bytes_in_flight = 0;
};

void ReadJob(Job& job) {
  for (std::string key, value;
       std::getline(std::cin, key, '\0') && std::getline(std::cin, value, '\0');) {
    if (key == "url") {
      job.requests.push_back({job.requests.size(), &job.bytes_in_flight, value});
    } else if (key == "form" && !job.requests.empty()) {
      job.requests.back().form = value;
    } else if (key == "header") {
      job.headers = LIBCURL(slist_append)(job.headers, value.c_str());
    } else {
      job.settings[key] = value;
    }
  }
}

size_t TakeBytes(const char* bytes, size_t /*one*/, size_t count, void* context) {
  Request& request = *static_cast<Request*>(context);
  if (request.body.size() + count > kMaxBodyBytes || *request.bytes_in_flight > kMaxBytesInFlight)
    return 0;
  request.body.append(bytes, count);
  *request.bytes_in_flight += count;
  return count;
}

CURL* Start(Job& job, Request& request) {
  CURL* handle = LIBCURL(easy_init)();
  const auto set = [handle, setopt = LIBCURL(easy_setopt)](CURLoption option, auto value) {
    setopt(handle, option, value);
  };
  const long timeout = std::strtol(job.settings["timeout_ms"].c_str(), nullptr, 10);
  set(CURLOPT_URL, request.url.c_str());
  if (!request.form.empty()) set(CURLOPT_POSTFIELDS, request.form.c_str());
  set(CURLOPT_PRIVATE, &request);
  set(CURLOPT_WRITEDATA, &request);
  set(CURLOPT_WRITEFUNCTION, TakeBytes);
  set(CURLOPT_TIMEOUT_MS, timeout);
  set(CURLOPT_CONNECTTIMEOUT_MS, std::min(timeout, kConnectMilliseconds));
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_FORBID_REUSE, 1L);
  set(CURLOPT_ACCEPT_ENCODING, "gzip");
  // A login node's $http_proxy leads out of the cluster, and would be shown the credentials.
  set(CURLOPT_PROXY, "");
  set(CURLOPT_HTTPHEADER, job.headers);
  for (const auto& [key, option] : {std::pair("username", CURLOPT_USERNAME),
                                    {"password", CURLOPT_PASSWORD},
                                    {"ca_file", CURLOPT_CAINFO},
                                    {"cert_file", CURLOPT_SSLCERT},
                                    {"key_file", CURLOPT_SSLKEY}}) {
    if (job.settings.contains(key)) set(option, job.settings[key].c_str());
  }
  if (job.settings.contains("ca_file")) set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  if (job.settings.contains("insecure_skip_verify")) {
    set(CURLOPT_SSL_VERIFYPEER, 0L);
    set(CURLOPT_SSL_VERIFYHOST, 0L);
  }
  return handle;
}

void Finish(CURL* handle, CURLcode result) {
  Request* request = nullptr;
  long status = 0;
  LIBCURL(easy_getinfo)(handle, CURLINFO_PRIVATE, &request);
  LIBCURL(easy_getinfo)(handle, CURLINFO_RESPONSE_CODE, &status);
  *request->bytes_in_flight -= request->body.size();
  std::string body = std::move(request->body);
  if (result != CURLE_OK) status = 0;
  // The short form names no host, so that nodes which fail alike can be listed together.
  if (result != CURLE_OK) body = LIBCURL(easy_strerror)(result);
  if (result == CURLE_WRITE_ERROR) body = "Its answer is too large";
  std::cout << request->index << ' ' << status << ' ' << body.size() << '\n' << body << std::flush;
}

// Each takes a socket, and two more descriptors while its name is looked up.
size_t MostAtOnce() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::min<rlim_t>(limit.rlim_max, 8192);
  setrlimit(RLIMIT_NOFILE, &limit);
  return std::max<size_t>(1, limit.rlim_cur / 4);
}

}  // namespace

int main() {
  std::ios::sync_with_stdio(false);
  Job job;
  ReadJob(job);
  LIBCURL(global_init)(CURL_GLOBAL_DEFAULT);
  CURLM* multi = LIBCURL(multi_init)();
  const size_t most = MostAtOnce();
  for (size_t started = 0, ended = 0; ended < job.requests.size();) {
    while (started < job.requests.size() && started - ended < most)
      LIBCURL(multi_add_handle)(multi, Start(job, job.requests[started++]));
    int count = 0;
    LIBCURL(multi_perform)(multi, &count);
    while (const CURLMsg* message = LIBCURL(multi_info_read)(multi, &count)) {
      CURL* handle = message->easy_handle;
      Finish(handle, message->data.result);
      LIBCURL(multi_remove_handle)(multi, handle);
      LIBCURL(easy_cleanup)(handle);
      ++ended;
    }
    if (ended < started) LIBCURL(multi_wait)(multi, nullptr, 0, 20, nullptr);
  }
  // To clean up would wait for a name server that hangs.
  std::_Exit(std::cout.good() ? 0 : 1);
}
