#include "files/safetensors.h"

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "files/elements.h"
#include "numeric/codes.cuh"
#include "runtime/fail.h"

namespace stiletto::files {
namespace {

using nlohmann::json;

constexpr std::string_view metadata_key = "__metadata__";

struct Header {
  struct Entry {
    std::string dtype;
    std::vector<std::int64_t> shape, offsets;
  };

  std::map<std::string, Entry> entries;
  std::map<std::string, std::string> metadata;
};

// Takes the JSON event by event and refuses the first that has no place in a header, so nesting costs nothing:
//
//   {"name": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}, "__metadata__": {"key": "value"}}
class HeaderReader final : public json::json_sax_t {
 public:
  Header header;

  bool start_object(std::size_t /*size*/) override {
    accept(depth_ < in_entry, "an object");
    fields_.clear();
    ++depth_;
    return true;
  }

  bool key(std::string& text) override {
    const bool is_name = depth_ == in_header;
    if (!(is_name ? names_ : fields_).insert(text).second)
      fail(Status::invalid_argument, "the header has the key {} twice; save the file again", in_quotes(text));
    if (is_name) field_.clear();
    (is_name ? name_ : field_) = std::move(text);
    return true;
  }

  bool end_object() override {
    // Any field but the three has been refused.
    if (depth_-- == in_entry && name_ != metadata_key && (fields_.size() != 3 || entry().offsets.size() != 2))
      fail(Status::invalid_argument, "{} needs a dtype, a shape and two data_offsets; save the file again",
           in_quotes(name_));
    return true;
  }

  bool string(std::string& text) override {
    accept(depth_ == in_entry && (name_ == metadata_key || field_ == "dtype"), "a string");
    (name_ == metadata_key ? header.metadata[field_] : entry().dtype) = std::move(text);
    return true;
  }

  bool start_array(std::size_t /*size*/) override {
    accept(depth_++ == in_entry && name_ != metadata_key && (field_ == "shape" || field_ == "data_offsets"), "a list");
    return true;
  }

  bool number_unsigned(std::uint64_t value) override {
    std::vector<std::int64_t>& list = field_ == "shape" ? entry().shape : entry().offsets;
    accept(depth_ == in_list, "a number");
    accept(std::in_range<std::int64_t>(value), "a number of 2^63 or more");
    accept(list.size() < max_stored_rank, "a list of more than 64 numbers");
    list.push_back(static_cast<std::int64_t>(value));
    return true;
  }

  bool end_array() override {
    --depth_;
    return true;
  }

  bool null() override { return accept(depth_ == in_header && name_ == metadata_key, "null"); }
  bool boolean(bool /*value*/) override { return accept(false, "a boolean"); }
  bool number_integer(std::int64_t /*value*/) override { return accept(false, "a negative number"); }
  bool number_float(double /*value*/, const std::string& text) override { return accept(false, in_quotes(text)); }
  bool binary(json::binary_t& /*bytes*/) override { return accept(false, "binary data"); }

  bool parse_error(std::size_t position, const std::string& token, const json::exception& /*error*/) override {
    fail(Status::invalid_argument, "the header is not valid JSON at its byte {}, near {}; save the file again",
         position, in_quotes(token));
  }

 private:
  static constexpr int in_header = 1, in_entry = 2, in_list = 3;

  Header::Entry& entry() { return header.entries[name_]; }

  bool accept(bool belongs, std::string_view what) const {
    if (!belongs)
      fail(Status::invalid_argument, "the header has {} at {}, which the format does not allow; save the file again",
           what, in_quotes(field_.empty() ? name_ : name_ + "/" + field_));
    return true;
  }

  int depth_ = 0;
  std::string name_, field_;
  std::set<std::string> names_, fields_;
};

std::string_view header_text(std::string_view file) {
  if (file.starts_with("version https://git-lfs"))
    fail(Status::invalid_argument, "this is a Git LFS pointer; fetch the real file with 'git lfs pull'");
  if (file.size() < sizeof(u64))
    fail(Status::invalid_argument, "it has {} bytes, too few for a safetensors file; copy it again", file.size());
  const auto length = load_word<u64>(file.data(), 0);
  if (length > max_safetensors_header_bytes)
    fail(Status::invalid_argument, "the header claims {} bytes, but at most {} are accepted; is it a safetensors file?",
         length, max_safetensors_header_bytes);
  if (length > file.size() - sizeof(u64))
    fail(Status::invalid_argument, "the header claims {} bytes, but only {} follow; copy the file again", length,
         file.size() - sizeof(u64));
  return file.substr(sizeof(u64), length);
}

void check_offsets(const Header& header, std::int64_t data_bytes) {
  std::multimap<std::vector<std::int64_t>, std::string_view> names_by_offsets;
  for (const auto& [name, entry] : header.entries) names_by_offsets.emplace(entry.offsets, name);
  std::int64_t end = 0;
  for (const auto& [offsets, name] : names_by_offsets) {
    if (offsets[0] != end || offsets[1] < end)
      fail(Status::invalid_argument,
           "{} claims the bytes from {} to {}, but the tensor before it ends at {}; save the file again",
           in_quotes(name), offsets[0], offsets[1], end);
    end = offsets[1];
  }
  if (end != data_bytes)
    fail(Status::invalid_argument, "the header claims {} bytes of tensors, but {} follow; copy the file again", end,
         data_bytes);
}

// Tensors whose sizes have more factors of two come first. That aligns each to its element, whatever its type.
std::vector<std::string> names_in_file_order(const std::map<std::string, TensorEntry>& entries) {
  std::vector<std::string> names;
  for (const auto& [name, entry] : entries) names.push_back(name);
  std::ranges::stable_sort(names, std::greater(), [&](const std::string& name) {
    return std::countr_zero(entries.at(name).bytes | sizeof(u64));
  });
  return names;
}

std::string dump(const json& header) {
  try {
    return header.dump();
  } catch (const json::type_error&) {
    fail(Status::invalid_argument, "a name or the metadata is not valid UTF-8, which the format needs; change it");
  }
}

}  // namespace

Safetensors parse_safetensors(const SharedBytes& file) {
  const std::string_view text = header_text(file.bytes), data = file.bytes.substr(sizeof(u64) + text.size());
  HeaderReader reader;
  json::sax_parse(text, &reader);
  check_offsets(reader.header, std::ssize(data));

  Safetensors contents{.metadata = std::move(reader.header.metadata)};
  for (auto& [name, entry] : reader.header.entries) {
    const std::string_view bytes = data.substr(entry.offsets[0], entry.offsets[1] - entry.offsets[0]);
    contents.tensors[name] = {std::move(entry.dtype), std::move(entry.shape), {bytes, file.owner}};
  }
  return contents;
}

SafetensorsLayout lay_out_safetensors(const std::map<std::string, TensorEntry>& entries,
                                      const std::map<std::string, std::string>& metadata) {
  SafetensorsLayout layout;
  json header = json::object();
  if (!metadata.empty()) header[metadata_key] = metadata;
  std::size_t end = 0;
  for (const std::string& name : names_in_file_order(entries)) {
    if (name == metadata_key) fail(Status::invalid_argument, "the format reserves the name {}; use another", name);
    const TensorEntry& entry = entries.at(name);
    const std::size_t begin = std::exchange(end, end + entry.bytes);
    header[name] = {{"dtype", entry.dtype}, {"shape", entry.shape}, {"data_offsets", {begin, end}}};
    layout.offsets[name] = begin;
  }

  layout.header = std::string(sizeof(u64), '\0') + dump(header);
  layout.header.resize(round_up(layout.header.size(), sizeof(u64)), ' ');
  const u64 length = layout.header.size() - sizeof(u64);
  if (length > max_safetensors_header_bytes)
    fail(Status::invalid_argument, "the header would have {} bytes, but at most {} are accepted; write several files",
         length, max_safetensors_header_bytes);
  store_word(layout.header.data(), 0, length);
  for (auto& [name, offset] : layout.offsets) offset += layout.header.size();
  layout.file_bytes = layout.header.size() + end;
  return layout;
}

std::string format_safetensors(Safetensors contents) {
  std::map<std::string, TensorEntry> entries;
  for (const auto& [name, tensor] : contents.tensors)
    entries[name] = {tensor.dtype, tensor.shape, tensor.data.bytes.size()};
  SafetensorsLayout layout = lay_out_safetensors(entries, contents.metadata);
  std::string file = std::move(layout.header);
  file.reserve(layout.file_bytes);
  for (const std::string& name : names_in_file_order(entries))
    file += contents.tensors.extract(name).mapped().data.bytes;
  return file;
}

}  // namespace stiletto::files
