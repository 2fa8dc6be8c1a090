#include "library/tuning_record.h"

#include <cmath>
#include <memory>
#include <optional>
#include <string_view>
#include <system_error>

#include "runtime/characters.h"
#include "runtime/fail.h"
#include "runtime/file_lock.h"
#include "runtime/files.h"
#include "runtime/host.h"

namespace stiletto {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view signature = "stiletto tuning record ", version = "1";

// Removes the next piece and its terminator from `text`. Nothing if there is no such piece, or it is empty.
std::optional<std::string_view> take(std::string_view& text, char terminator) {
  const std::size_t end = text.find(terminator);
  if (end == 0 || end == std::string_view::npos) return std::nullopt;
  const std::string_view piece = text.substr(0, end);
  text.remove_prefix(end + 1);
  return piece;
}

bool read_entry(std::string_view line, TuningRecord& record) {
  const auto time = take(line, '\t'), variant = take(line, '\t');
  if (!time || !variant || line.empty()) return false;
  const TunedPlan plan = {std::string(*variant), number_in<double>(*time).value_or(0)};
  return std::isfinite(plan.microseconds) && plan.microseconds > 0 && record.plans.emplace(line, plan).second;
}

std::string to_text(const TuningRecord& record) {
  std::string text = fmt::format("{}{}\n{}\n", signature, version, record.device);
  for (const auto& [key, plan] : record.plans)
    text += fmt::format("{:g}\t{}\t{}\n", plan.microseconds, plan.variant, key);
  return text;
}

}  // namespace

fs::path tuning_folder() {
  if (const auto folder = environment_variable("STILETTO_TUNING")) return *folder == "off" ? "" : *folder;
  return user_folder("XDG_DATA_HOME", ".local/share");
}

fs::path tuning_record_path(const std::string& device) {
  const fs::path folder = tuning_folder();
  if (folder.empty())
    fail(Status::invalid_argument, "tuning records are off, or have no folder; name one in STILETTO_TUNING");
  std::string name;
  for (const char letter : lower_case(device)) {
    if ((letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9')) {
      name += letter;
    } else if (!name.ends_with('-')) {
      name += '-';
    }
  }
  return folder / (name + ".tuning");
}

TuningRecord read_tuning_record(const fs::path& path) {
  const std::string contents = read_file(path);
  std::string_view text = contents;
  const auto header = take(text, '\n'), device = take(text, '\n');
  if (header && header->starts_with(signature) && header->substr(signature.size()) != version)
    fail(Status::invalid_argument,
         "the tuning record '{}' has version {}, and this Stiletto reads only {}; upgrade, or move the file away",
         path.string(), header->substr(signature.size(), 16), version);
  if (!header || !header->starts_with(signature) || !device)
    fail(Status::invalid_argument, "'{}' is not a tuning record; move it away, or name another", path.string());

  TuningRecord record = {std::string(*device)};
  for (int number = 3; !text.empty(); ++number) {
    const auto line = take(text, '\n');
    if (!line || !read_entry(*line, record))
      fail(Status::invalid_argument,
           "line {} of the tuning record '{}' is damaged; remove that line, or move the file away", number,
           path.string());
  }
  return record;
}

TuningRecord stored_tuning_record(const std::string& device) {
  const fs::path path = tuning_record_path(device);
  std::error_code ignored;  // Reading meets any other obstacle again.
  if (fs::status(path, ignored).type() == fs::file_type::not_found) return {device};
  TuningRecord record = read_tuning_record(path);
  if (record.device != device)
    fail(Status::invalid_argument, "the tuning record '{}' is for {}, not for {}; move it away", path.string(),
         record.device, device);
  return record;
}

void add_to_tuning_record(const TuningRecord& additions, Keep keep) {
  const fs::path path = tuning_record_path(additions.device);
  std::error_code ignored;  // Locking meets the same obstacle.
  fs::create_directories(path.parent_path(), ignored);
  // Writers lock a file beside the record, because each write replaces the record's own. Readers need no lock.
  const FileLock lock(path.string() + ".lock");
  if (lock.error())
    fail(Status::io_failed, "cannot lock '{}.lock': {}; name a writable folder in STILETTO_TUNING", path.string(),
         lock.error().message());
  TuningRecord record = stored_tuning_record(additions.device);
  for (const auto& [key, plan] : additions.plans) {
    TunedPlan& kept = record.plans.try_emplace(key, plan).first->second;
    if (keep == Keep::newer || plan.microseconds < kept.microseconds) kept = plan;
  }
  write_file_atomically(path, to_text(record));
}

}  // namespace stiletto
