#include "probes/code/machine_code.hpp"

#include <gmock/gmock.h>

#include <cstring>

#include "model/text.hpp"

namespace threadfit {
namespace {

std::vector<std::byte> bytes(std::string_view hex) {
  std::vector<std::byte> code;
  for (const auto byte : split(hex, " ")) code.push_back(std::byte(parse_number<int>(byte, 16).value()));
  return code;
}

std::vector<std::byte> words(const std::vector<std::uint32_t>& instructions) {
  const auto code = std::as_bytes(std::span(instructions));
  return {code.begin(), code.end()};
}

TEST(X86Code, ASampleOnTheLoopCounterStillShowsTheLoopsWidth) {
  // vfmadd231ps zmm0, zmm1, zmm2; dec rcx; jne back
  const Loop wide = x86::describe_loop(bytes("62 f2 75 48 b8 c2 48 ff c9 75 f5"), 6);
  EXPECT_EQ(wide, (Loop{.instructions = 3, .arithmetic = 1, .multiplies = 1, .bits = 512, .fused = true}));
  // mulps xmm0, xmm1; addps xmm2, xmm0; dec rcx; jne back
  const Loop narrow = x86::describe_loop(bytes("0f 59 c1 0f 58 d0 48 ff c9 75 f5"), 6);
  EXPECT_EQ(narrow, (Loop{.instructions = 4, .arithmetic = 2, .multiplies = 1, .bits = 128, .legacy = true}));
  EXPECT_EQ(x86::describe_loop(bytes("f3 0f 59 c1 c3"), 0).bits, 64);  // mulss
}

TEST(X86Code, SpinsShowWithOrWithoutPause) {
  EXPECT_TRUE(x86::describe_loop(bytes("f3 90 c3"), 2).spins);                    // pause; ret
  EXPECT_TRUE(x86::describe_loop(bytes("90 48 8b 07 48 85 c0 74 f7"), 4).spins);  // nop; mov rax, [rdi]; test; je back
  EXPECT_FALSE(x86::describe_loop(bytes("48 8b 00 48 85 c0 75 f8"), 3).spins);    // walks a list: mov rax, [rax]
  EXPECT_FALSE(x86::describe_loop(bytes("48 ff c7 80 3f 00 75 f8"), 3).spins);    // strlen
}

TEST(X86Code, ShowsWhichShortFloatsALoopWidens) {
  const auto converts = [](std::string_view hex) { return x86::describe_loop(bytes(hex), 0).converts; };
  EXPECT_EQ(converts("c4 e2 79 13 c0 c3"), ShortFloat::float16);           // vcvtph2ps
  EXPECT_EQ(converts("c1 e0 0d 05 00 00 00 38 c3"), ShortFloat::float16);  // shl eax, 13; add eax, 0x38000000
  EXPECT_EQ(converts("c4 e2 7d 13 c0 c3"), ShortFloat::none);              // the same on a whole vector
  // movzx eax, word [rdi]; shl eax, 16; movd xmm0, eax; mulss xmm0, xmm1
  EXPECT_EQ(converts("0f b7 07 c1 e0 10 66 0f 6e c0 f3 0f 59 c1 c3"), ShortFloat::bfloat16);
  // vpsrad ymm0, ymm1, 16; vpslld ymm0, ymm0, 16; vfmadd231ps ymm2, ymm0, ymm3
  EXPECT_EQ(converts("c5 fd 72 e1 10 c5 fd 72 f0 10 c4 e2 7d b8 d3 c3"), ShortFloat::bfloat16);
  // The scalar one with cvtsi2ss, which reads 16-bit integers such as audio samples.
  EXPECT_EQ(converts("0f b7 07 c1 e0 10 f3 0f 2a c0 f3 0f 59 c1 c3"), ShortFloat::none);
  EXPECT_EQ(converts("c1 e8 0d 69 c0 95 e9 d1 5b c3"), ShortFloat::none);  // a hash: shr eax, 13; imul
  EXPECT_EQ(arm64::describe_loop(words({0x1ee24000, 0x1e210800}), 0).converts, ShortFloat::float16);  // fcvt; fmul
}

TEST(MachineCode, AReturnAddressFollowsACall) {
  EXPECT_TRUE(x86::follows_call(bytes("e8 00 10 00 00 90"), 5));
  EXPECT_TRUE(x86::follows_call(bytes("90 ff d0 90"), 3));            // call rax
  EXPECT_FALSE(x86::follows_call(bytes("90 90 90 90 90 c3 55"), 6));  // the start of the next function
  EXPECT_TRUE(arm64::follows_call(words({0x94000010, 0xd503201f}), 4));
  EXPECT_FALSE(arm64::follows_call(words({0xd65f03c0, 0xd503201f}), 4));
}

TEST(X86Code, SaysWhyAThreadIsInTheKernel) {
  EXPECT_EQ(x86::kernel_entry(bytes("b8 18 00 00 00 0f 05 c3"), 7, 0), Mode::yield);
  EXPECT_EQ(x86::kernel_entry(bytes("b8 0b 00 00 00 0f 05 c3"), 7, 0), Mode::memory_call);
  EXPECT_EQ(x86::kernel_entry(bytes("44 89 c0 0f 05 c3"), 5, 128), Mode::futex);
  EXPECT_EQ(x86::kernel_entry(bytes("90 90 48 89 07"), 2, 128), Mode::fault);
}

TEST(X86Code, NamesTheExtensionAsCpuinfoDoes) {
  for (const auto& [hex, flag] : {std::pair{"c5 fd fe c1", "avx2"},
                                  {"c4 e2 75 b8 c2", "fma"},
                                  {"62 f2 75 48 b8 c2", "avx512f"},
                                  {"62 f2 75 48 50 c2", "avx512_vnni"},
                                  {"f2 0f 38 f1 c1", "sse4_2"},
                                  {"c5 fc 58 c1", "avx"},
                                  {"01 c8", ""}}) {
    EXPECT_EQ(x86::disassemble(bytes(hex), 0).extension, flag) << hex;
  }
  EXPECT_TRUE(x86::disassemble(bytes("0f 0b"), 0).deliberate);
  EXPECT_EQ(x86::describe_loop({}, 5).instructions, 0);
}

TEST(Arm64Code, TellsNeonFromScalarAndFindsSpins) {
  constexpr std::uint32_t count_down = 0xf1000400;                                       // subs x0, x0, 1
  constexpr std::uint32_t back_two = 0x54ffffc1;                                         // b.ne
  const Loop neon = arm64::describe_loop(words({0x4e22cc20, count_down, back_two}), 4);  // fmla v0.4s
  EXPECT_EQ(neon, (Loop{.instructions = 3, .arithmetic = 1, .multiplies = 1, .bits = 128, .fused = true}));
  EXPECT_EQ(arm64::describe_loop(words({0x1f020020, count_down, back_two}), 4).bits, 64);  // fmadd s0
  EXPECT_TRUE(arm64::describe_loop(words({0xb9400001, 0x6b02003f, back_two}), 0).spins);   // ldr w1, [x0]; cmp
  EXPECT_FALSE(arm64::describe_loop(words({0xb9400021, count_down, back_two}), 0).spins);
  EXPECT_EQ(arm64::kernel_entry(words({0xd4000001, 0}), 4, 98), Mode::futex);
}

TEST(Arm64Code, NamesTheExtension) {
  for (const auto& [word, flag] : {std::pair{0x4e829420U, "asimddp"},
                                   {0x4e82a420U, "i8mm"},
                                   {0x6e42ec20U, "bf16"},
                                   {0x65a20020U, "sve"},
                                   {0x2598e3e0U, "sve"},
                                   {0xb8e10040U, "atomics"}}) {
    EXPECT_EQ(arm64::disassemble(words({word}), 0).extension, flag) << std::hex << word;
  }
}

}  // namespace
}  // namespace threadfit
