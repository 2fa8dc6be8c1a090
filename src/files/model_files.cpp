#include "files/model_files.h"

#include <algorithm>
#include <cstdio>
#include <memory>
#include <set>
#include <system_error>

#include "files/elements.h"
#include "files/location.h"
#include "runtime/fail.h"

namespace stiletto::files {
namespace {

namespace fs = std::filesystem;

template <class Parse>
auto parse_file(const fs::path& path, const Parse& parse) {
  return about(path, [&] { return parse(map_file(path).bytes); });
}

// Hidden files, such as the "._" ones of macOS, are no part of a model.
std::set<std::string> files_ending_in(const fs::path& folder, std::string_view suffix) {
  std::error_code error;
  std::set<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error))
    if (const std::string name = entry.path().filename(); name.ends_with(suffix) && !name.starts_with('.'))
      names.insert(name);
  if (error) fail(Status::invalid_argument, "{}: cannot be read: {}", folder.string(), error.message());
  return names;
}

// Empty if there is none.
fs::path index_in(const fs::path& folder) {
  const std::set<std::string> found = files_ending_in(folder, index_suffix);
  if (const std::string usual = std::string("model") + index_suffix; found.contains(usual)) return folder / usual;
  if (found.size() > 1)
    fail(Status::invalid_argument, "{}: both {} and {} list shards; give the path of one", folder.string(),
         in_quotes(*found.begin()), in_quotes(*found.rbegin()));
  return found.empty() ? fs::path() : folder / *found.begin();
}

// Only the name is judged. The file may be a link to anywhere, as those in Hugging Face's cache are.
void check_stays_in_folder(const fs::path& shard) {
  if (shard.is_absolute() || shard.native().find('\0') != std::string::npos || std::ranges::count(shard, "..") > 0)
    fail(Status::invalid_argument, "the shard {} leaves the model's folder; an index may name only files within it",
         in_quotes(shard.native()));
}

WeightMap parse_checked_index(std::string_view text) {
  WeightMap weights = parse_index(text);
  for (const auto& [tensor, shard] : weights) check_stays_in_folder(shard);
  return weights;
}

[[noreturn]] void reject_missing_shard(const fs::path& folder, const std::string& name) {
  fail(Status::invalid_argument, "{}: the shard {} is missing; finish the download", folder.string(), in_quotes(name));
}

// Without an index, only a name such as "model-00002-of-00004.safetensors" tells that there are others.
void check_series(const fs::path& folder, const std::set<std::string>& shards) {
  constexpr std::size_t ending = std::string_view("00002-of-00004.safetensors").size();
  for (const std::string& name : shards) {
    if (name.size() < ending) continue;
    const std::string stem = name.substr(0, name.size() - ending), numbers = name.substr(stem.size());
    int count = 0;  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): five digits cannot overflow.
    if (std::sscanf(numbers.c_str(), "%*5d-of-%5d", &count) != 1) continue;
    for (int number = 1; number <= count; ++number)
      if (const std::string other = fmt::format("{}{:05}{}", stem, number, numbers.substr(5)); !shards.contains(other))
        reject_missing_shard(folder, other);
  }
}

std::set<std::string> shards_in(const fs::path& folder) {
  std::set<std::string> shards = files_ending_in(folder, ".safetensors");
  if (shards.empty())
    fail(Status::invalid_argument, "{}: it holds no .safetensors file; give the folder that has the model's weights",
         folder.string());
  check_series(folder, shards);
  return shards;
}

}  // namespace

ModelFiles::ModelFiles(const fs::path& path, Access access) {
  std::error_code error;
  if (!fs::exists(path, error))
    fail(Status::invalid_argument, "{}: {}; give the folder of a model that is downloaded", in_quotes(path.native()),
         error ? error.message() : "no such file or folder");
  const bool is_folder = fs::is_directory(path, error);
  folder = is_folder ? path : path.has_parent_path() ? path.parent_path() : ".";
  if (fs::exists(fs::symlink_status(folder / config_file, error)))
    config = parse_file(folder / config_file, parse_config);
  for (const SettingsFile& file : settings_files)
    if (config.schemes.empty() && fs::exists(fs::symlink_status(folder / file.name, error)))
      config.schemes = parse_file(folder / file.name, [&](auto text) { return parse_settings(text, file); });

  const fs::path index = is_folder ? index_in(folder) : path.extension() == ".json" ? path : fs::path();
  const WeightMap listed = index.empty() ? WeightMap() : parse_file(index, parse_checked_index);
  std::set<std::string> names;
  for (const auto& [tensor, shard] : listed) names.insert(shard);
  if (index.empty()) names = is_folder ? shards_in(folder) : std::set{path.filename().string()};

  for (const std::string& name : names) {
    if (!fs::exists(folder / name, error) && !error) reject_missing_shard(folder, name);
    const Archive& shard = shards[name] = open_archive(folder / name, access);
    for (const std::string& tensor : shard.names()) {
      if (listed.contains(tensor) && listed.at(tensor) != name) continue;
      if (const auto [first, is_new] = weights.emplace(tensor, name); !is_new)
        fail(Status::invalid_argument, "{}: both {} and {} hold {}; give the path of one file, or of an index",
             folder.string(), in_quotes(first->second), in_quotes(name), in_quotes(tensor));
    }
  }
  for (const auto& [tensor, shard] : listed)
    if (!weights.contains(tensor))
      fail(Status::invalid_argument, "{}: the tensor {} is missing from {}, where the index has it; fetch both again",
           folder.string(), in_quotes(tensor), in_quotes(shard));
}

Extents ModelFiles::shape_of(const std::string& tensor) const {
  return about(weights.at(tensor),
               [&] { return about(in_quotes(tensor), [&] { return shard_of(tensor).shape_of(tensor); }); });
}

CheckpointTensor ModelFiles::map(const std::string& tensor) const {
  return about(weights.at(tensor), [&]() -> CheckpointTensor {
    const Archive& shard = shard_of(tensor);
    if (!shard.is_quantized(tensor)) return shard.map(tensor);
    const auto quantized = std::make_shared<const Quantized>(shard.read_quantized(tensor));
    return {*quantized, quantized};
  });
}

}  // namespace stiletto::files
