#pragma once

#include <cstdint>
#include <cstdio>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

namespace stiletto::profiler {

// Keeps rows of text in temporary files, so that memory does not grow with them, and gives them back in order.
class RowSpool {
 public:
  // Everything throws Status::io_failed if the folder for temporary files, which TMPDIR names, has no room.
  RowSpool();

  void add(double key, std::string_view text);
  std::int64_t bytes() const { return bytes_; }

  // By rising key, and else as they came; many rows at a time. Only once.
  void drain(const std::function<void(std::string_view rows)>& take);

 private:
  struct Entry {
    double key;
    std::int64_t offset, length;
    auto operator<=>(const Entry&) const = default;
  };
  struct Close {
    void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
  };
  using File = std::unique_ptr<std::FILE, Close>;

  void store_block();

  File texts_, entries_;  // The entries are sorted block by block.
  std::vector<Entry> block_;
  std::int64_t bytes_ = 0, count_ = 0;
};

}  // namespace stiletto::profiler
