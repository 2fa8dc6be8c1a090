#include "files/npy_header.h"

#include <algorithm>
#include <charconv>
#include <set>
#include <vector>

#include "files/elements.h"
#include "runtime/fail.h"

namespace stiletto::files {
namespace {

// Reads the few Python literals that a header can hold. None of them nests.
class LiteralReader {
 public:
  explicit LiteralReader(std::string_view text) : rest_(text) {}

  bool take(std::string_view token) {
    skip_blanks();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) reject(in_quotes(token));
  }

  // Items with commas between them, and perhaps after the last.
  template <class ReadItem>
  void sequence(std::string_view opening, std::string_view closing, const ReadItem& read_item) {
    expect(opening);
    while (!take(closing)) {
      read_item();
      if (!take(",")) return expect(closing);
    }
  }

  std::string_view string() {
    const char quote = take("'") ? '\'' : take("\"") ? '"' : '\0';
    const std::size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) reject("a quoted string");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool boolean() {
    if (take("True")) return true;
    if (!take("False")) reject("True or False");
    return false;
  }

  std::int64_t size() {
    skip_blanks();
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(std::to_address(rest_.begin()), std::to_address(rest_.end()), value);
    if (error != std::errc() || value < 0) reject("a size from 0 to 2^63 - 1");
    rest_.remove_prefix(end - rest_.data());
    take("L");  // Python 2 wrote it.
    return value;
  }

  void expect_end() {
    skip_blanks();
    if (!rest_.empty()) reject("nothing");
  }

 private:
  void skip_blanks() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  [[noreturn]] void reject(std::string_view expected) const {
    fail(Status::invalid_argument, "the header has {} where {} belongs; save the array again with numpy.save",
         in_quotes(rest_.substr(0, 24)), expected);
  }

  std::string_view rest_;
};

}  // namespace

NpyHeader parse_npy_header(std::string_view text) {
  NpyHeader header;
  LiteralReader reader(text);
  std::multiset<std::string_view> keys;
  reader.sequence("{", "}", [&] {
    const std::string_view key = *keys.insert(reader.string());
    reader.expect(":");
    if (key == "descr") {
      if (reader.take("["))
        fail(Status::not_supported, "the array has named fields; save one of them, as in numpy.save(path, a['x'])");
      header.descriptor = reader.string();
    } else if (key == "fortran_order") {
      header.fortran_order = reader.boolean();
    } else if (key == "shape") {
      std::vector<std::int64_t> sizes;
      reader.sequence("(", ")", [&] { sizes.push_back(reader.size()); });
      header.shape = Extents(sizes);
    } else {
      fail(Status::invalid_argument, "the header has the key {}; save the array again with numpy.save", in_quotes(key));
    }
  });
  reader.expect_end();
  for (const char* key : {"descr", "fortran_order", "shape"})
    if (keys.count(key) != 1)
      fail(Status::invalid_argument, "the header has '{}' {} times, not once; save the array again with numpy.save",
           key, keys.count(key));
  return header;
}

std::string to_string(const NpyHeader& header) {
  std::string sizes;
  for (const std::int64_t size : header.shape) sizes += fmt::format("{}{}", sizes.empty() ? "" : ", ", size);
  return fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}{}), }}", header.descriptor,
                     header.fortran_order ? "True" : "False", sizes, header.shape.rank() == 1 ? "," : "");
}

}  // namespace stiletto::files
