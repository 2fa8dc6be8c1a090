// What `stiletto tune` found, in one text file per kind of device. docs/tuning.md describes the format.
#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace stiletto {

struct TunedPlan {
  std::string variant;
  double microseconds = 0;
  bool operator==(const TunedPlan&) const = default;
};

struct TuningRecord {
  std::string device;
  std::map<std::string, TunedPlan> plans = {};  // By tuning_key.
};

// STILETTO_TUNING, or else "stiletto" in XDG_DATA_HOME or in ~/.local/share, as they are now. Empty if none is set, or
// if the first is "off".
std::filesystem::path tuning_folder();

// Throws Status::invalid_argument if there is no folder.
std::filesystem::path tuning_record_path(const std::string& device);

// Throws for a file that is missing, damaged or of another version.
TuningRecord read_tuning_record(const std::filesystem::path& path);

// The same from the folder, except that a missing record is an empty one.
TuningRecord stored_tuning_record(const std::string& device);

enum class Keep { newer, faster };

// Adds to the folder's record. Any number of processes may do so at once. One that cannot be read is left untouched.
void add_to_tuning_record(const TuningRecord& additions, Keep keep);

}  // namespace stiletto
