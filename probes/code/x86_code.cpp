#include <Zydis/Zydis.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "model/tables/runtimes.hpp"
#include "model/text.hpp"
#include "probes/code/machine_code.hpp"

namespace threadfit::x86 {
namespace {

constexpr std::size_t max_loop_instructions = 96;  // enough to judge the body of a longer one too

struct Instruction {
  std::size_t at = 0;
  ZydisDecodedInstruction decoded{};
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operand_room{};

  std::span<const ZydisDecodedOperand> operands() const { return std::span(operand_room).first(decoded.operand_count); }
  std::size_t end() const { return at + decoded.length; }

  std::optional<std::ptrdiff_t> jump_target() const {
    const auto category = decoded.meta.category;
    const bool jumps = category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR;
    if (!jumps || decoded.raw.imm[0].is_relative == 0) return std::nullopt;
    return static_cast<std::ptrdiff_t>(end()) + decoded.raw.imm[0].value.s;
  }
};

std::optional<Instruction> decode(std::span<const std::byte> code, std::size_t at) {
  static const ZydisDecoder decoder = [] {
    ZydisDecoder fresh{};
    ZydisDecoderInit(&fresh, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return fresh;
  }();
  Instruction instruction{.at = at};
  if (at >= code.size() ||
      !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, &code[at], code.size() - at, &instruction.decoded,
                                           instruction.operand_room.data()))) {
    return std::nullopt;
  }
  return instruction;
}

struct Body {
  std::vector<Instruction> instructions;
  bool closed = false;  // a whole loop, not just the code ahead
};

// Reads ahead to the first jump back over the sample, then adds the part of the loop that lies before the sample.
Body find_body(std::span<const std::byte> code, std::size_t sample) {
  Body body;
  for (std::size_t at = sample; body.instructions.size() < max_loop_instructions;) {
    const auto instruction = decode(code, at);
    if (!instruction) break;
    body.instructions.push_back(*instruction);
    const auto target = instruction->jump_target();
    if (target && *target >= 0 && static_cast<std::size_t>(*target) <= sample) {
      std::size_t before = *target;
      while (before < sample && body.instructions.size() < max_loop_instructions) {
        const auto earlier = decode(code, before);
        if (!earlier) break;
        body.instructions.push_back(*earlier);
        before = earlier->end();
      }
      body.closed = before == sample;
      break;
    }
    const auto category = instruction->decoded.meta.category;
    if (category == ZYDIS_CATEGORY_RET) break;
    if (category == ZYDIS_CATEGORY_UNCOND_BR && (!target || *target < 0)) break;
    at = category == ZYDIS_CATEGORY_UNCOND_BR ? static_cast<std::size_t>(*target) : instruction->end();
  }
  return body;
}

struct Operation {
  bool arithmetic = false;
  bool multiplies = false;
  bool fused = false;
  bool scalar = false;
};

Operation operation_of(ZydisMnemonic mnemonic) {
  // Matching names is slow, and a job's loops use few of the mnemonics.
  thread_local std::map<ZydisMnemonic, Operation> known;
  if (const auto found = known.find(mnemonic); found != known.end()) return found->second;
  static const Names fused{"fmadd*", "fmsub*", "fnmadd*", "fnmsub*", "dpbf16ps", "pdp*", "tdp*"};
  static const Names products{"mulp*", "muls*", "pmul*", "pmadd*", "dpp*"};
  static const Names others{"addp*", "adds*", "subp*", "subs*", "divp*",  "divs*", "sqrt*", "rsqrt*", "rcp*",
                            "maxp*", "maxs*", "minp*", "mins*", "haddp*", "padd*", "psub*", "scalef*"};
  std::string_view name = ZydisMnemonicGetString(mnemonic);
  if (name.starts_with('v')) name.remove_prefix(1);
  Operation& operation = known[mnemonic];
  operation.fused = matches_any(name, fused);
  operation.multiplies = operation.fused || matches_any(name, products);
  operation.arithmetic = operation.multiplies || matches_any(name, others);
  operation.scalar = !name.starts_with('p') && !name.starts_with('t') &&
                     (name.ends_with("ss") || name.ends_with("sd") || name.ends_with("sh"));
  return operation;
}

int vector_bits(const Instruction& instruction) {
  // AMX tiles have no vector length, and nothing is wider.
  if (instruction.decoded.meta.category == ZYDIS_CATEGORY_AMX_TILE) return 512;
  return std::max<int>(128, instruction.decoded.avx.vector_length);
}

ZydisRegister whole(ZydisRegister part) {
  return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
}

// A loop that stores nothing and rereads the same address can only end when another thread writes there.
bool only_polls(const Body& body) {
  if (!body.closed || body.instructions.size() > 24) return false;
  std::set<ZydisRegister> written;
  std::set<ZydisRegister> addressing;
  for (const auto& instruction : body.instructions) {
    const auto category = instruction.decoded.meta.category;
    if (category == ZYDIS_CATEGORY_NOP || category == ZYDIS_CATEGORY_WIDENOP) continue;
    if (category == ZYDIS_CATEGORY_BINARY && instruction.decoded.mnemonic != ZYDIS_MNEMONIC_CMP) return false;
    for (const auto& operand : instruction.operands()) {
      const bool writes = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
      if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER && writes) written.insert(whole(operand.reg.value));
      if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY) continue;
      if (writes || operand.mem.type != ZYDIS_MEMOP_TYPE_MEM) return false;
      addressing.insert({whole(operand.mem.base), whole(operand.mem.index)});
    }
  }
  written.erase(ZYDIS_REGISTER_NONE);
  written.erase(whole(ZYDIS_REGISTER_RIP));
  return !addressing.empty() && std::ranges::none_of(addressing, [&](auto name) { return written.contains(name); });
}

bool is_wait(const Instruction& instruction) {
  const auto mnemonic = instruction.decoded.mnemonic;
  return mnemonic == ZYDIS_MNEMONIC_PAUSE || mnemonic == ZYDIS_MNEMONIC_TPAUSE || mnemonic == ZYDIS_MNEMONIC_UMWAIT ||
         mnemonic == ZYDIS_MNEMONIC_MWAITX;
}

// Without instructions for them, 16-bit floats are widened by shifts. A bfloat16 is the upper half of a float32. A
// float16's fraction moves by 13 bits (or 17, from the other end), and its exponent is masked or given another bias.
ShortFloat find_conversion(const Body& body, int arithmetic) {
  static const std::set<std::uint32_t> float16_exponents{0x7c00,     0x1c000,    0x0f800000, 0x38000000,
                                                         0xc8000000, 0x47800000, 0x70000000};
  bool shifts_fraction = false;
  bool rebiases = false;
  bool shifts_by_half = false;
  bool takes_words = false;
  bool has_floats = false;
  bool has_integers = false;
  for (const auto& instruction : body.instructions) {
    std::string_view name = ZydisMnemonicGetString(instruction.decoded.mnemonic);
    if (name.starts_with('v')) name.remove_prefix(1);
    // A loop that only casts whole vectors does just what the instruction is for.
    const bool only_casts = arithmetic == 0 && instruction.decoded.avx.vector_length > 128;
    if (name == "cvtph2ps" || name == "cvtps2ph") return only_casts ? ShortFloat::none : ShortFloat::float16;
    const auto& raw = instruction.decoded.raw;
    const auto number = static_cast<std::uint32_t>(raw.imm[0].size > 0 ? raw.imm[0].value.s : raw.disp.value);
    const bool shifts_left = name == "shl" || name == "pslld";
    shifts_fraction |= (shifts_left || name == "shr" || name == "psrld") && (number == 13 || number == 17);
    rebiases |= float16_exponents.contains(number);
    shifts_by_half |= shifts_left && number == 16;
    // They are loaded one by one, or split out of the pairs that the processor's own dot product would take.
    takes_words |= name == "pmovzxwd" || name == "punpcklwd" || (name == "psrad" && number == 16) ||
                   (name == "movzx" && instruction.operands()[1].size == 16);
    has_floats |= operation_of(instruction.decoded.mnemonic).arithmetic && !name.starts_with('p');
    has_integers |= name.starts_with("cvtsi2") || name.starts_with("cvtdq2");
  }
  if (shifts_fraction && rebiases) return ShortFloat::float16;
  return takes_words && shifts_by_half && has_floats && !has_integers ? ShortFloat::bfloat16 : ShortFloat::none;
}

bool follows(std::span<const std::byte> code, std::size_t at, std::array<int, 2> bytes) {
  return at >= 2 && at <= code.size() && code[at - 2] == std::byte(bytes[0]) && code[at - 1] == std::byte(bytes[1]);
}

}  // namespace

Loop describe_loop(std::span<const std::byte> code, std::size_t at) {
  const Body body = find_body(code, at);
  Loop loop{.instructions = static_cast<int>(body.instructions.size())};
  std::map<int, int> by_width;
  int legacy = 0;
  for (const auto& instruction : body.instructions) {
    const auto operation = operation_of(instruction.decoded.mnemonic);
    if (!operation.arithmetic) continue;
    ++loop.arithmetic;
    loop.multiplies += operation.multiplies ? 1 : 0;
    loop.fused |= operation.fused;
    legacy += instruction.decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY ? 1 : 0;
    ++by_width[operation.scalar ? 64 : vector_bits(instruction)];
  }
  loop.bits = commonest_width(by_width);
  loop.converts = find_conversion(body, loop.arithmetic);
  loop.legacy = legacy * 2 > loop.arithmetic;
  // A sample lands just after `pause`, which may sit in a function of its own.
  const bool waits = body.closed && std::ranges::any_of(body.instructions, is_wait);
  loop.spins = follows(code, at, {0xf3, 0x90}) || (loop.arithmetic == 0 && (waits || only_polls(body)));
  return loop;
}

bool follows_call(std::span<const std::byte> code, std::size_t at) {
  return std::ranges::any_of(std::array<std::size_t, 5>{5, 6, 2, 3, 7}, [&](std::size_t length) {
    const auto call = at >= length ? decode(code, at - length) : std::nullopt;
    return call && call->end() == at && call->decoded.meta.category == ZYDIS_CATEGORY_CALL;
  });
}

Mode kernel_entry(std::span<const std::byte> code, std::size_t at, std::uint64_t call_hint) {
  if (!follows(code, at, {0x0f, 0x05})) return Mode::fault;
  // Samples do not carry the call's number, but libc's wrappers load it just before: mov eax, NUMBER; syscall.
  if (at >= 7 && code[at - 7] == std::byte{0xb8} && code[at - 5] == std::byte{0}) {
    switch (std::to_integer<int>(code[at - 6])) {
      case 24:
        return Mode::yield;
      case 202:
        return Mode::futex;
      case 9:   // mmap
      case 10:  // mprotect
      case 11:  // munmap
      case 12:  // brk
      case 25:  // mremap
      case 28:  // madvise
        return Mode::memory_call;
      default:
        return Mode::other_call;
    }
  }
  // Futex calls are often inlined. Their second argument is a small operation with FUTEX_PRIVATE_FLAG.
  const auto operation = static_cast<std::uint32_t>(call_hint) & ~0x100U;
  return operation >= 0x80 && operation <= 0x8a ? Mode::futex : Mode::other_call;
}

}  // namespace threadfit::x86
