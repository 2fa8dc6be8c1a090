// `stiletto report`, and its page in a real browser.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cstdlib>

#include "support/commands.h"

namespace stiletto {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// The columns of cutlass_profiler that matter here, in its order.
const std::string saved_titles =
    "Problem,Provider,OperationKind,Operation,Disposition,Status,gemm_kind,m,n,k,A,B,C,D,alpha,beta,split_k_slices,"
    "cta_m,Bytes,Flops,Flops/Byte,Runtime,GB/s,GFLOPs\n";

std::string saved_row(int problem, const std::string& provider, int m, double milliseconds,
                      const std::string& disposition = "passed") {
  const bool is_ours = provider == "stiletto";
  return fmt::format(
      "{},{},gemm,kernel_{},{},success,universal,{},64,64,f16:row,f16:column,{},f16:row,1,0,{},{},"
      "1073741824,2000000000,1,{:g},{:g},{:g}\n",
      problem, provider, m, disposition, m, is_ours ? "void:row" : "f16:row", is_ours ? 1 : 2, is_ours ? 64 : 128,
      milliseconds, 1e3 / milliseconds, 2e3 / milliseconds);
}

std::string replaced(std::string text, const std::string& part, const std::string& by) {
  for (std::size_t at = 0; (at = text.find(part, at)) != std::string::npos; at += by.size())
    text.replace(at, part.size(), by);
  return text;
}

std::string installed_browser() {
  const char* folders = std::getenv("PATH");
  for (const char* name : {"chromium-headless-shell", "chromium", "google-chrome"})
    for (const std::string& folder : pieces(folders != nullptr ? folders : "", ':'))
      if (const std::string path = folder + '/' + name; path.starts_with('/') && access(path.c_str(), X_OK) == 0)
        return path;
  return "";
}

class ReportCommand : public CommandTest {
 protected:
  void SetUp() override {
    save("old.gemm.csv", saved_titles + saved_row(1, "CUTLASS", 8, 3) + saved_row(1, "CUTLASS", 8, 1) +
                             saved_row(1, "CUTLASS", 8, 0.1, "incorrect") + saved_row(2, "CUTLASS", 16, 1) +
                             saved_row(3, "CUTLASS", 32, 1) + saved_row(4, "CUTLASS", 64, 1) +
                             saved_row(5, "CUTLASS", 128, 1));
    save("new.gemm.csv", saved_titles + saved_row(1, "stiletto", 64, 1, "incorrect") +
                             saved_row(2, "stiletto", 32, 0.5) + saved_row(3, "stiletto", 16, 1.04) +
                             saved_row(4, "stiletto", 8, 1.25) + saved_row(4, "cuBLAS", 8, 0.25));
  }

  void save(const std::string& name, const std::string& text) const { write_file_atomically(path(name), text); }

  // Its stdout, without the scratch folder's name.
  std::string report(const Strings& names, const std::string& flags = "") {
    std::string line = "stiletto report --html=" + path("page.html") + flags;
    for (const std::string& name : names) line += ' ' + path(name);
    run = command(line);
    return replaced(run.out, path(""), "");
  }
};

TEST_F(ReportCommand, MatchesProblemsAcrossProfilersAndListsTheRegressions) {
  save("new.trmm.csv", saved_titles);
  EXPECT_THAT(
      pieces(report({"old.gemm.csv", "new.gemm.csv", "new.trmm.csv"}), '\n'),
      ElementsAre(
          "old: 7 rows", "new: 5 rows", "", "new against old",
          "4 problems in common, 1 broken, 1 slower, 1 faster; time -13.4% in the geometric mean; 1 only before.",
          "Verdict    Time  Before/us  After/us  Problem",
          "broken        -     1000.0         -  gemm m=64 n=64 k=64 A=f16:row B=f16:column D=f16:row",
          "slower   +25.0%     1000.0    1250.0  gemm m=8 n=64 k=64 A=f16:row B=f16:column D=f16:row", "",
          "Wrote the page to 'page.html'", ""));
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(report({"old.gemm.csv", "new.gemm.csv"}, " --threshold=2 --fail-on-regression"), HasSubstr("2 slower"));
  EXPECT_EQ(run.status, 1);
}

TEST_F(ReportCommand, ProblemsThatAgreeInEveryColumnPairOffInOrder) {
  save("a.csv", saved_titles + saved_row(9, "stiletto", 8, 1) + saved_row(10, "stiletto", 8, 2));
  save("b.csv", saved_titles + saved_row(10, "stiletto", 8, 3) + saved_row(9, "stiletto", 8, 1));
  EXPECT_THAT(report({"a.csv", "b.csv"}), HasSubstr("2 problems in common, 1 slower;"));
}

TEST_F(ReportCommand, SaysWhyNothingMatches) {
  const std::string plain = saved_titles + saved_row(1, "stiletto", 8, 1);
  save("a.csv", replaced(replaced(plain, "cta_m", "accum"), ",1,64,1073", ",1,f32,1073"));
  save("b.csv", replaced(replaced(plain, "cta_m", "accum"), ",1,64,1073", ",1,f16,1073"));
  EXPECT_THAT(report({"a.csv", "b.csv"}), HasSubstr("In the two most alike, accum is f32 before and f16 after."));
}

TEST_F(ReportCommand, ReadsFilesAsSpreadsheetsAndLogsHaveThem) {
  const std::string plain = saved_titles + saved_row(1, "stiletto", 1024, 1.234);
  const std::string german = replaced(replaced(replaced(plain, ",", ";"), ".", ","), ";1024;", ";1.024;");
  save("plain.csv", plain);
  for (const std::string& variant :
       {"\xef\xbb\xbf" + replaced(plain, "\n", "\r\n"), german, replaced(plain, ",", "\t"),
        "Results of Monday\n\n" + replaced(plain, "1073741824", "\"1,073,741,824\"") + ",,,\n",
        "t," + replaced(plain, "\n1,", "\nnew,1,"), "m," + replaced(plain, "\n1,", "\na;b,1,"),
        "=====\n  Provider: x\n Arguments: --a=1,2\n\n=====\n\nCSV Results:\n\n" + plain +
            "\n=====\n Tags: a:1,b:2\n"}) {
    save("variant.csv", variant);
    EXPECT_THAT(report({"plain.csv", "variant.csv"}, " --threshold=0"), HasSubstr("1 problem in common, none changed"))
        << variant << run.err;
  }
}

TEST_F(ReportCommand, ReadsVersionOneOfTheJson) {
  save("run.json", R"({"format_version":1,"program":"stiletto 0.1.0","tags":{},"epilogue":"","results":[
    {"operation":"gemm","problem":1,"arguments":{"m":16,"n":64,"k":64,"A":"f16:row","alpha":1.0,"use_pdl":true},
     "device":"a card","provider":"stiletto","kernel":"k","disposition":"passed","note":"","bytes":10,"flops":20,
     "timing":{"seconds":0.002},"share_of_limit":null,"speedup":null}]})");
  EXPECT_THAT(report({"old.gemm.csv", "run.json"}), HasSubstr("slower   +100.0%")) << run.err;
}

TEST_F(ReportCommand, ReadsBackWhatTheProfilerWrites) {
  run = command("stiletto profile --backend=cpu --A=fe4m3 --n=8 --k=128 --rounds=1 --tags=a:#~=\"; --output=" +
                path("own") + " --json=" + path("own.json"));
  EXPECT_THAT(
      report({"own.json", "own.gemm.csv", "own.blockwise_gemm.csv", "own.block_scaled_gemm.csv"}, " --threshold=0.01"),
      HasSubstr("\n3 problems in common, none changed"))
      << run.err;
}

TEST_F(ReportCommand, ABadFileIsNamedAndLeavesThePageAlone) {
  const std::string row = saved_row(1, "stiletto", 8, 7);
  const std::pair<std::string, std::string> cases[] = {
      {"", "no line has the titles"},
      {saved_titles, "has no rows"},
      {replaced(saved_titles, "Runtime", "Time") + row, "line 1: the header has no column 'Runtime'"},
      {saved_titles + row + row.substr(0, 40), "line 3 has 6 cells"},
      {saved_titles + replaced(row, ",7,", ",#N/A,"), "line 2: Runtime is '#N/A'"},
      {R"({"format_version":2,"results":[]})", "format_version is 2"},
      {R"({"format_version":1,"results":[{"problem":)", "not the profiler's JSON"}};
  save("page.html", "earlier");
  for (const auto& [text, message] : cases) {
    save("bad.csv", text);
    report({"old.gemm.csv", "bad.csv"});
    EXPECT_EQ(run.status, 2) << text;
    EXPECT_THAT(run.err, testing::AllOf(HasSubstr("bad.csv'"), HasSubstr(message)));
  }
  report({"page.html"});
  EXPECT_THAT(run.err, HasSubstr("the page would replace"));
  EXPECT_EQ(read_file(path("page.html")), "earlier");
}

// It uses the controls as a reader would, and leaves what it saw as the whole document.
constexpr const char* page_visit = R"(<script>
const seen = [];
addEventListener("error", (event) => seen.push(`error ${event.message}`));
addEventListener("load", () => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const column = (title) => {
    const index = all("#results th").findIndex((cell) => cell.textContent === title);
    return all("#results tbody tr").map((row) => row.cells[index].textContent).join("|");
  };
  const isPainted = (canvas) => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);
  const click = (selector, text) => all(selector).find((button) => button.textContent === text).click();
  seen.push(`charts ${all("canvas").map((canvas) => isPainted(canvas) && canvas.ariaLabel).join("|")}`);
  seen.push(`verdicts ${all("#changes tbody td:first-child").map((cell) => cell.textContent).join("|")}`);
  seen.push(`tag ${all("#constants code")[0].textContent}; images ${all("img").length}`);
  click("#results th button", "m");
  seen.push(`falling ${column("m")}`);
  click("#legend button", all("#legend button")[0].textContent);
  byId("search").value = "m=8";
  byId("search").dispatchEvent(new Event("input"));
  seen.push(`filtered ${column("Time")}`);
  const background = () => getComputedStyle(document.body).backgroundColor, before = background();
  byId("theme").click();
  seen.push(`theme ${before !== background()}; requests ${performance.getEntriesByType("resource").length}`);
  document.documentElement.textContent = `\n${seen.join("\n")}\n`;
});
</script>)";

TEST_F(ReportCommand, ThePageDrawsSortsAndFiltersInABrowserAndTagsStayText) {
  const std::string browser = installed_browser();
  if (browser.empty()) GTEST_SKIP() << "Chromium is not installed";
  const std::string tagged = replaced("\n" + read_file(path("new.gemm.csv")), "\n", "\n</script><img src=x>,");
  save("new.gemm.csv", "who" + tagged.substr(tagged.find(','), tagged.rfind('\n') - tagged.find(',')));
  report({"old.gemm.csv", "new.gemm.csv"});
  save("page.html", replaced(read_file(path("page.html")), "<title>", page_visit + std::string("<title>")));

  // The sandbox is not available to root or in most containers, and the page is our own.
  run = run_program({browser, "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
                     "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=" + path("browser"), "--timeout=60000",
                     "--dump-dom", "file://" + path("page.html")});
  EXPECT_THAT(run.out, HasSubstr("\ncharts TFLOP/s against Flops per byte: 10 points|TFLOP/s against m: 10 points\n"
                                 "verdicts broken|slower|faster\n"
                                 "tag who=&lt;/script&gt;&lt;img src=x&gt;; images 0\n"
                                 "falling 128|64|64|32|32|16|16|8|8|8|8|8\n"
                                 "filtered 1.25 ms|250 µs\n"
                                 "theme true; requests 0\n"))
      << run.transcript();
  EXPECT_THAT(run.out, Not(ContainsRegex("\nerror ")));
}

}  // namespace
}  // namespace stiletto
