#include "profiler/reports/row_spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <queue>
#include <string>
#include <system_error>
#include <utility>

#include "runtime/fail.h"
#include "runtime/host.h"

namespace stiletto::profiler {
namespace {

constexpr std::int64_t entries_per_block = 4096;
constexpr std::size_t bytes_per_delivery = 1 << 16;

std::string temporary_folder() { return std::string(environment_variable("TMPDIR").value_or("/tmp")); }

void check_spool(bool succeeded) {
  if (!succeeded)
    fail(Status::io_failed, "cannot keep rows in a temporary file in '{}': {}; name another folder in TMPDIR",
         temporary_folder(), std::generic_category().message(errno));
}

std::FILE* nameless_file() {
  std::string name = temporary_folder() + "/stiletto-rows-XXXXXX";
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  check_spool(descriptor >= 0);
  unlink(name.c_str());
  std::FILE* file = fdopen(descriptor, "w+");
  check_spool(file != nullptr);
  return file;
}

void read_at(std::FILE* file, std::int64_t offset, void* target, std::int64_t bytes) {
  check_spool(pread(fileno(file), target, bytes, offset) == bytes);
}

}  // namespace

RowSpool::RowSpool() : texts_(nameless_file()), entries_(nameless_file()) {}

void RowSpool::add(double key, std::string_view text) {
  check_spool(std::fwrite(text.data(), 1, text.size(), texts_.get()) == text.size());
  block_.push_back({key, bytes_, std::ssize(text)});
  bytes_ += std::ssize(text);
  if (++count_ % entries_per_block == 0) store_block();
}

void RowSpool::store_block() {
  if (block_.empty()) return;
  std::ranges::sort(block_);
  check_spool(std::fwrite(block_.data(), sizeof(Entry), block_.size(), entries_.get()) == block_.size());
  block_.clear();
}

void RowSpool::drain(const std::function<void(std::string_view rows)>& take) {
  store_block();
  check_spool(std::fflush(texts_.get()) == 0 && std::fflush(entries_.get()) == 0);

  using Head = std::pair<Entry, std::int64_t>;  // The first entry that is left of a block, and its index.
  std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
  const auto fetch = [&](std::int64_t index) {
    Entry entry{};
    read_at(entries_.get(), index * std::int64_t{sizeof entry}, &entry, sizeof entry);
    heads.emplace(entry, index);
  };
  for (std::int64_t first = 0; first < count_; first += entries_per_block) fetch(first);

  std::string rows;
  while (!heads.empty()) {
    const auto [entry, index] = heads.top();
    heads.pop();
    if ((index + 1) % entries_per_block != 0 && index + 1 < count_) fetch(index + 1);
    rows.resize(rows.size() + entry.length);
    read_at(texts_.get(), entry.offset, &rows[rows.size() - entry.length], entry.length);
    if (rows.size() >= bytes_per_delivery || heads.empty()) take(std::exchange(rows, {}));
  }
}

}  // namespace stiletto::profiler
