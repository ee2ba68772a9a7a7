// Starts each case with an empty window. What an earlier one recorded and dropped would hold memory until the next
// flush, and be part of that plan's key.
#include <doctest/doctest.h>

#include "ingot/device.hpp"

namespace ingot::test {
namespace {

struct Isolation final : doctest::IReporter {
  explicit Isolation(const doctest::ContextOptions& /*options*/) {}

  void test_case_start(const doctest::TestCaseData& /*test*/) override { default_device().flush(); }

  void report_query(const doctest::QueryData& /*query*/) override {}
  void test_run_start() override {}
  void test_run_end(const doctest::TestRunStats& /*stats*/) override {}
  void test_case_reenter(const doctest::TestCaseData& /*test*/) override {}
  void test_case_end(const doctest::CurrentTestCaseStats& /*stats*/) override {}
  void test_case_exception(const doctest::TestCaseException& /*exception*/) override {}
  void test_case_skipped(const doctest::TestCaseData& /*test*/) override {}
  void subcase_start(const doctest::SubcaseSignature& /*subcase*/) override {}
  void subcase_end() override {}
  void log_assert(const doctest::AssertData& /*assertion*/) override {}
  void log_message(const doctest::MessageData& /*message*/) override {}
};

REGISTER_LISTENER("isolation", 1, Isolation);

}  // namespace
}  // namespace ingot::test
