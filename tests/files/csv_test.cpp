#include "files/csv.h"

#include <cmath>

#include "files/csv_records.h"
#include "runtime/files.h"
#include "support/errors.h"
#include "support/scratch.h"
#include "support/tensors.h"

namespace stiletto {
namespace {

using namespace std::string_literals;
using files::parse_csv;

TEST(Csv, ReadsTheWaysThatPeopleSaveOneMatrix) {
  std::string little = "\xff\xfe", big = "\xfe\xff";
  for (const char16_t unit : std::u16string_view(u"größe\tb\r\n1234.5\t\u22122\r\n0.25\t4\r\n")) {
    little += {static_cast<char>(unit), static_cast<char>(unit >> 8)};
    big += {static_cast<char>(unit >> 8), static_cast<char>(unit)};
  }
  const std::string files[] = {"1234.5,-2\n0.25,4\n",
                               "\xef\xbb\xbf+1.2345E3,-2.0\r\n.25,4",
                               "1234.5,-2\r0.25,4\r\r",
                               "1234.5, -2,\n \n,,\n0.25,\t4,\n,,\n",
                               "1234.5\t-2\n0.25\t4\n",
                               "# from savetxt\n 1234.5\t-2\n 0.25   4 \n",
                               "```csv\n1234.5,-2\n0.25,4\n```\n",
                               "\"1,234.5\",\"-2\"\n\"0.25\",4\n",
                               "\"1234,5\",-2\n\"0,25\",4\n",
                               "1.234,5;\u22122\n0,25;4\n",
                               "1\u00a0234,5;-2\n0,25;4;\n",
                               "sep=|\n1'234.5|-2\n0.25|4\n",
                               "Run 3; final\n\nx1,\"a \"\"long\"\"\nname\"\n(kg),m\n1234.5,-2\n0.25,4\n",
                               little,
                               big};
  for (const std::string& file : files) {
    SCOPED_TRACE(file);
    EXPECT_TRUE(holds(parse_csv(file), DataType::f64, {2, 2}, {1234.5, -2, 0.25, 4}));
  }
}

TEST(Csv, NamesTheLineTheValueAndTheFixRatherThanGuess) {
  const std::array<std::string_view, 3> cases[] = {
      {"1;2\n1.234;3\n", "line 2, column 1: '1.234'", "--decimal=point"},
      {"\"1,234\",5\n", "line 1, column 1: '1,234'", "--decimal=comma"},
      {"1,5;2\n2.5;3\n", "line 1, column 1: '1,5'", "'2.5' in line 2"},
      {"weight\n1,5\n2,25\n", "line 1, column 1: 'weight'", "--decimal=comma"},
      {"1,5\n2\n", "line 2 has 1 values", "--decimal=comma"},
      {"1,2;\n3,4;\n", "line 1, column 2: '2;'", "not a number"},
      {"1,(2.5)\n", "line 1, column 2: '(2.5)'", "negative"},
      {"1,2\n3,n/a\n", "line 2, column 2: 'n/a'", "nan"},
      {"#N/A,#N/A\n1,2\n", "line 1, column 1: '#N/A'", "not a number"},
      {"$1,$2\n1,2\n", "line 1, column 1: '$1'", "not a number"},
      {"about 5\n6\n", "line 1, column 1: 'about 5'", "--skip-rows=1"},
      {"1,,3\n", "line 1, column 2: the cell is empty", "nan"},
      {"1\n\n2\n", "line 2, column 1", "missing value"},
      {"a,b,c\n1,2,\n", "line 2, column 3", "names 3 columns"},
      {"0,1,2\n4,5,6\n", "line 1", "--skip-rows=0"},
      {",a,b\n0,5,6\n", "line 2, column 1: '0'", "--skip-columns=1"},
      {"name,x\nfirst,5.5\n", "line 2, column 1: 'first'", "--skip-columns=1"},
      {"1,2\n\"3,4\n", "line 2", "never closed"},
      {"a,b\n", "no row of numbers", ""},
      {"", "no row of numbers", ""}};
  for (const auto& words : cases)
    EXPECT_TRUE(fails_with(Status::invalid_argument, {words[1], words[2]}, [&] { parse_csv(words[0]); })) << words[0];
}

TEST(Csv, OptionsSettleWhatIsAmbiguous) {
  const auto values = [](std::string_view file, const CsvOptions& csv) {
    return read_values(parse_csv(file, {.csv = csv}));
  };
  using Values = std::vector<double>;
  EXPECT_EQ(values("1.234;3\n", {.decimal_comma = false}), (Values{1.234, 3}));
  EXPECT_EQ(values("1.234;3\n", {.decimal_comma = true}), (Values{1234, 3}));
  EXPECT_EQ(values("weight\n1,5\n2\n", {.decimal_comma = true}), (Values{1.5, 2}));
  EXPECT_EQ(values("0,1\n4,5\n", {.skip_rows = 0}), (Values{0, 1, 4, 5}));
  EXPECT_EQ(values(",0,1\n0,4,5\n", {.skip_rows = 1, .skip_columns = 1}), (Values{4, 5}));
  EXPECT_EQ(values("name,x\nfirst,5.5\n", {.skip_columns = 1}), (Values{5.5}));
}

TEST(Csv, RoundsTheTextOnce) {
  // The nearest double is 1.0625, a tie that would round down.
  EXPECT_TRUE(holds(parse_csv("1.06250000000000000001", {.type = DataType::e4m3}), DataType::e4m3, {1, 1}, {1.125}));
  EXPECT_EQ(files::format_csv(parse_csv("9007199254740993", {.type = DataType::s64})), "9007199254740993\n");
  EXPECT_TRUE(holds(parse_csv(" (1.5+2j), 3"), DataType::cf64, {1, 2}, {1.5, 2, 3, 0}));
}

TEST(Csv, WhatIsWrittenIsNeverAmbiguous) {
  for (const char separator : {',', '\t'})
    for (const Tensor& matrix : {tensor_of(DataType::f64, {2, 2}, {0, 1, 1.234, -5.678}),
                                 tensor_of(DataType::f64, {1, 2}, {INFINITY, -INFINITY}),
                                 tensor_of(DataType::cf64, {1, 2}, {INFINITY, 1, INFINITY, INFINITY})})
      EXPECT_TRUE(holds(parse_csv(files::format_csv(matrix, separator)), matrix.view().type, matrix.view().shape,
                        read_values(matrix)));
}

TEST(Csv, APointBeforeAnExponentOrAnImaginaryPartGroupsNoThousands) {
  EXPECT_TRUE(holds(parse_csv("9.992e+35;1.234+9i"), DataType::cf64, {1, 2}, {9.992e35, 0, 1.234, 9}));
}

TEST(Csv, ARowOfNanIsNoHeader) {
  for (const char* file : {"nan,nan\n", "nan\tnan\n", "NaN;-nan;"})
    EXPECT_EQ(files::format_csv(parse_csv(file)), "nan,nan\n") << file;
}

TEST(Csv, RefusesInputPastItsLimits) {
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"line 1 has more than"},
                         [] { parse_csv("1" + std::string(files::max_csv_columns, ',')); }));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"zero bytes"}, [] { parse_csv("1\0,\0"s); }));
  const ScratchFolder folder;
  const std::string path = folder.path() / "large.csv";
  write_file_atomically(path, "1");
  std::filesystem::resize_file(path, files::max_csv_bytes + 1);  // A hole, which takes no room.
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"at most 1073741824"}, [&] { read_tensor(path); }));
}

}  // namespace
}  // namespace stiletto
