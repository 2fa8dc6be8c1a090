// A fixture for the commands that take the profiler's flags.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "support/program.h"

namespace stiletto {

using Strings = std::vector<std::string>;
using CsvRow = std::map<std::string, std::string>;  // By the columns' titles.

inline Strings pieces(const std::string& text, char separator) {
  Strings found;
  std::istringstream stream(text + separator);
  for (std::string piece; std::getline(stream, piece, separator);) found.push_back(piece);
  return found;
}

// Cut at blanks; a '~' stands for a blank within a word.
inline ProgramRun command(const std::string& line) {
  Strings words = pieces(line, ' ');
  for (std::string& word : words) std::ranges::replace(word, '~', ' ');
  return run_program(words);
}

class CommandTest : public testing::Test {
 protected:
  std::string path(const std::string& name) const { return folder_.path() / name; }

  Strings lines(const std::string& name) const {
    Strings all = pieces(read_file(path(name)), '\n');
    all.pop_back();
    return all;
  }

  std::vector<CsvRow> csv_rows(const std::string& name) const {
    const Strings all = lines(name), titles = pieces(all.at(0), ',');
    std::vector<CsvRow> rows(all.size() - 1);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const Strings cells = pieces(all[row + 1], ',');
      EXPECT_EQ(titles.size(), cells.size());
      for (std::size_t index = 0; index < titles.size(); ++index) rows[row][titles[index]] = cells.at(index);
    }
    return rows;
  }

  // Expects success.
  std::vector<CsvRow> rows_of(const std::string& operation, const std::string& flags,
                              const std::string& verb = "profile") {
    run = command("stiletto " + verb + " --operation=" + operation + " " + flags + " --output=" + path("out"));
    EXPECT_EQ(run.status, 0) << flags << '\n' << run.transcript();
    return csv_rows("out." + operation + ".csv");
  }

  ProgramRun run;

 private:
  ScratchFolder folder_;
};

}  // namespace stiletto
