// What a run shows and writes.

#include "profiler/reports/reports.h"

#include <gmock/gmock.h>
#include <sys/ioctl.h>

#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>

#include "profiler/planned_problem.h"
#include "profiler/reports/escaping.h"
#include "profiler/reports/row_spool.h"
#include "support/commands.h"

namespace stiletto::profiler {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

const std::string tiny_gemm = "--backend=cpu --operation=gemm --A=f32 --n=16 --k=32 --profiling-iterations=1 ";

class Reports : public CommandTest {
 protected:
  // In the scratch folder, with `profile` for the command.
  void shell(const std::string& script) {
    const std::string program =
        std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "stiletto";
    run =
        run_program({"/bin/bash", "-c", R"(cd "$1"; profile() { "$0" profile "$@"; }; )" + script, program, path("")});
  }

  // What a terminal of that width receives from stdout and stderr.
  std::string on_terminal(const std::string& script, unsigned short columns) {
    const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    const winsize size{.ws_row = 50, .ws_col = columns};
    EXPECT_EQ(unlockpt(terminal) | ioctl(terminal, TIOCSWINSZ, &size), 0);
    shell("export TERM=xterm; unset NO_COLOR; " + script + " &>" + ptsname(terminal));
    std::string text;
    for (char letter = 0; read(terminal, &letter, 1) == 1;) text += letter;
    close(terminal);
    return text;
  }

  Strings csv_column(const std::string& name, const std::string& title) const {
    Strings values;
    for (const CsvRow& row : csv_rows(name)) values.push_back(row.at(title));
    return values;
  }
};

// A run whose results the test makes up.
struct MadeUpRun {
  explicit MadeUpRun(const std::string& flags)
      : text(tiny_gemm + "--m=1:9 --verbose=false " + flags), options(parse_command_line(split(text, ' '))) {}

  ProblemResult result(int m, double seconds) const {
    ProblemResult made = plan_problem(options, options.sweeps().front(), m - 1, nullptr).result;
    made.rows = {{.kernel = "k", .disposition = Disposition::passed, .timing = Timing{.median = seconds}}};
    return made;
  }

  std::string text;
  Options options;
};

TEST(Escaping, TextStaysTextInEachFormat) {
  EXPECT_EQ(printable("é→😀\n\x1b[2J\xff\xc2\x9b\xc0\xaf\xed\xa0\x80\xe2\x80"),
            R"(é→😀\x0a\x1b[2J\xff\xc2\x9b\xc0\xaf\xed\xa0\x80\xe2\x80)");
  const std::pair<const char*, const char*> cells[] = {
      {"=1+1", "'=1+1"},     {" @x", "' @x"},        {"-1.5", "-1.5"},   {"-a", "'-a"},      {"\t=1", R"(\x09=1)"},
      {"a\"b", R"("a""b")"}, {"=a,b", R"("'=a,b")"}, {"a;b", "\"a;b\""}, {"# 1", "\"# 1\""}, {"", ""}};
  for (const auto& [text, cell] : cells) EXPECT_EQ(csv_cell(text), cell);
  EXPECT_EQ(xml_text("<a b=\"&\">\x01"), R"(&#60;a b=&#34;&#38;&#34;&#62;\x01)");
  const std::string script = script_string("</script>\"\\\n");
  EXPECT_THAT(script, Not(HasSubstr("<")));
  EXPECT_EQ(nlohmann::json::parse(script), R"(</script>"\\x0a)");
}

TEST(RowSpool, SortsMoreRowsThanItHoldsAndKeepsTiesInOrder) {
  constexpr int count = 10'000, keys = 7;
  RowSpool spool;
  for (int index = 0; index < count; ++index) spool.add(index % keys, std::to_string(index) + '\n');
  std::string expected, found;
  for (int key = 0; key < keys; ++key)
    for (int index = key; index < count; index += keys) expected += std::to_string(index) + '\n';
  spool.drain([&](std::string_view rows) { found += rows; });
  EXPECT_TRUE(found == expected);
}

TEST_F(Reports, APipeGetsBlocksAndThenTheCsv) {
  shell("profile " + tiny_gemm + "--m=8,4 --tags=who:me --sort-results-flops-per-byte");
  EXPECT_THAT(run.out,
              HasSubstr("\n=============================\n      Problem ID: 1\n            Tags: who:me\n\n"
                        "        Provider: stiletto\n   OperationKind: gemm\n       Operation: stiletto_gemm_"));
  EXPECT_THAT(run.out, HasSubstr("          Status: Success\n    Verification: ON\n     Disposition: Passed\n\n"
                                 "  reference_host: Passed\n\n       Arguments: --gemm_kind=universal --m=8 --n=16 "));
  EXPECT_THAT(run.out,
              ContainsRegex("Bytes: 3584  bytes\n +FLOPs: 8448  flops\n +FLOPs/Byte: 2\n\n +Runtime: [-0-9.e]+  ms\n"
                            " +Memory: [-0-9.e]+ GiB/s\n\n +Math: [-0-9.e]+ GFLOP/s\n"));
  EXPECT_THAT(run.out,
              ContainsRegex("={29}\n\nCSV Results:\n\nwho,Problem,[^\n]*,GFLOPs\nme,2,[^\n]*\nme,1,[^\n]*\n$"));
  EXPECT_THAT(run.out + run.err, Not(HasSubstr("\x1b")));

  shell("profile " + tiny_gemm + "--m=8 --output=out.txt");
  EXPECT_THAT(run.out, EndsWith("\nWrote results to 'out.txt.gemm.csv'\n"));
  EXPECT_THAT(run.out, Not(HasSubstr("CSV Results")));
}

TEST_F(Reports, ArgumentsCanBePastedIntoAShellEvenWithLineEnds) {
  shell("profile " + tiny_gemm + "--m=8 --epilogue=$'h = acc * 2\\nrelu(h)' --json=first.json");
  const std::size_t start = run.out.find("--gemm_kind");
  shell("profile --json=second.json " + run.out.substr(start, run.out.find("\n\n", start) - start));
  ASSERT_EQ(run.status, 0) << run.transcript();
  EXPECT_EQ(nlohmann::json::parse(read_file(path("second.json")))["epilogue"], "h = acc * 2\nrelu(h)");
}

TEST_F(Reports, WithoutAnOperationEachOfTheElevenGetsItsFiles) {
  shell(
      "profile --backend=cpu --mode=dry_run --scale_vec_size_m=1 --output=o.csv --junit-output=j.xml --verbose=0; ls");
  EXPECT_EQ(pieces(run.out, '\n').size(), 2 * 11 + 1) << run.transcript();
  EXPECT_EQ(lines("o.blockwise_gemm.csv").size(), 2);
  EXPECT_THAT(lines("o.trmm.csv"),
              ElementsAre(StartsWith("Problem,Provider,OperationKind,Operation,Disposition,Status,trmm_kind,")));
  EXPECT_THAT(lines("j.conv3d.junit.xml"), ElementsAre(StartsWith("<?xml"), StartsWith("<testsuite"), "</testsuite>"));
}

TEST_F(Reports, ATerminalGetsATableWithColourAndProgress) {
  const std::string flags = "profile " + tiny_gemm + "--m=8,123456 --mode=dry_run";
  const std::string coloured = on_terminal(flags, 250);
  EXPECT_THAT(coloured, HasSubstr("\x1b[1mResult\x1b[0m"));
  EXPECT_THAT(coloured, HasSubstr("] 1 of 2 problems"));

  const std::string plain = on_terminal("NO_COLOR=1 " + flags, 70);
  EXPECT_THAT(plain, Not(ContainsRegex("\x1b\\[[0-9]+m")));
  EXPECT_THAT(plain, HasSubstr("not_run\r\n     stiletto_gemm_"));
  EXPECT_THAT(on_terminal("TERM=dumb " + flags, 250), Not(HasSubstr("\x1b")));
}

TEST_F(Reports, TheTableRepeatsItsTitlesWhenAColumnWidens) {
  shell("profile " + tiny_gemm + "--m=8,9,123456 --mode=dry_run --format=table");
  const Strings table = pieces(run.out, '\n');
  ASSERT_EQ(table.size(), 7) << run.out;
  EXPECT_EQ(table[1].find("Result"), table[3].find("not_run"));
  EXPECT_EQ(table[4].find("Result"), table[5].find("not_run"));
  EXPECT_EQ(table[4].find("Result"), table[1].find("Result") + 1);
}

TEST_F(Reports, NoTagOrNameBreaksOutOfItsPlace) {
  shell("profile " + tiny_gemm +
        R"(--m=8 --tags=$'a:=1+1,b:<script>"\n\e\xff' --output=$'\e' --junit-output=j --html=p)");
  ASSERT_EQ(run.status, 0) << run.transcript();
  EXPECT_THAT(lines("\x1b.gemm.csv").at(1), StartsWith(R"('=1+1,"<script>""\x0a\x1b\xff",1,stiletto,)"));
  EXPECT_THAT(lines("j.gemm.junit.xml").at(2),
              StartsWith(R"(  <testcase name="=1+1_&#60;script&#62;&#34;\x0a\x1b\xff_gemm_)"));
  for (const std::string& text : {run.out, read_file(path("j.gemm.junit.xml")), read_file(path("p"))})
    EXPECT_EQ(text.find_first_of("\x1b\xff"), std::string::npos);
  EXPECT_THAT(read_file(path("p")), Not(HasSubstr("<script>\"")));

  shell(R"(profile --output=$'\e[2J/x' --m=8 )" + tiny_gemm);
  EXPECT_THAT(run.err, HasSubstr(R"('\x1b[2J/x.gemm.csv')"));
}

TEST_F(Reports, AFullDiskIsAnErrorAndLeavesWholeRows) {
  const std::string flags = "profile " + tiny_gemm + "--m=1:99 --mode=dry_run --verbose=0 ";
  for (const char* report : {"--output=o", "--output=a --append", "--json=j"}) {
    shell("ulimit -f 4; " + flags + report);
    EXPECT_EQ(run.status, 1) << report;
    EXPECT_THAT(run.err, HasSubstr("File too large")) << report;
  }
  for (const char* name : {"o.gemm.csv", "a.gemm.csv"}) EXPECT_THAT(read_file(path(name)), EndsWith(",0,,\n"));
  EXPECT_NO_THROW(std::ignore = nlohmann::json::parse(read_file(path("j"))));

  shell(flags + "--verbose >/dev/full");
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.err, HasSubstr("writing to stdout failed: No space left"));
}

TEST_F(Reports, AHeaderThatDiffersOrAFileNamedTwiceChangesNothing) {
  write_file_atomically(path("o.symm.csv"), "other,columns\n");
  shell("profile --backend=cpu --mode=dry_run --A=f32 --output=o --append");
  EXPECT_EQ(run.status, 2);
  EXPECT_FALSE(std::filesystem::exists(path("o.gemm.csv")));
  shell("profile " + tiny_gemm + "--m=8 --json=same --html=./same");
  EXPECT_THAT(run.err, HasSubstr("two reports would be written"));
}

TEST_F(Reports, SortingRewritesOnlyTheRowsOfItsOwnRun) {
  const MadeUpRun made("--append --sort-results-flops-per-sec --output=" + path("o"));
  for (const int first : {1, 4}) {
    const std::unique_ptr<Report> reports = open_reports(made.options);
    for (const int m : {first, first + 1, first + 2}) reports->add(made.result(m, m % 3 == 2 ? 1e-6 : 1.0));
    EXPECT_EQ(csv_column("o.gemm.csv", "m").back(), std::to_string(first + 2));
    reports->finish();
  }
  EXPECT_THAT(csv_column("o.gemm.csv", "m"), ElementsAre("2", "3", "1", "5", "6", "4"));
}

TEST_F(Reports, ResumingAnAppendedFileKeepsOtherRunsAndRepeatsNothing) {
  const MadeUpRun made("--append --output=" + path("o"));
  open_reports(made.options)->add(made.result(1, 1));
  const AppendMarks marks = append_marks(made.options);
  open_reports(made.options)->add(made.result(1, 1));  // The run that is cut short.
  open_reports(made.options)->add(made.result(9, 1));

  const std::unique_ptr<Report> resumed = open_reports(made.options, &marks);
  for (const int m : {1, 2}) resumed->add(made.result(m, 1));
  resumed->finish();
  EXPECT_THAT(csv_column("o.gemm.csv", "m"), ElementsAre("1", "1", "9", "2"));
}

TEST_F(Reports, JunitMarksOurFailuresAndInvalidProblemsButNoPeer) {
  const MadeUpRun made("--junit-output=" + path("j"));
  ProblemResult result = made.result(1, 1);
  result.rows = {{.disposition = Disposition::incorrect},
                 {.disposition = Disposition::invalid_problem},
                 {.disposition = Disposition::not_supported},
                 {.provider = "cuBLAS", .disposition = Disposition::failed}};
  open_reports(made.options)->add(result);
  Strings marks;
  for (const std::string& line : lines("j.gemm.junit.xml"))
    for (const char* start : {"status=", "<failure", "<error"})
      if (const std::size_t at = line.find(start); at != std::string::npos) marks.push_back(line.substr(at));
  EXPECT_THAT(marks, ElementsAre(R"(status="run">)", R"(<failure message="incorrect"/>)", R"(status="run">)",
                                 R"(<error message="invalid_problem"/>)", R"(status="notrun">)", R"(status="run">)"));
}

TEST_F(Reports, DeviceInfoHasARowForEachGpu) {
  shell("profile --device-info");
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.out, StartsWith("Device Name,SM,CUDA Device ID,Phy Device ID\n"));
  EXPECT_EQ(std::ranges::count(run.out, '\n'), 1 + gpu_count());
}

}  // namespace
}  // namespace stiletto::profiler
