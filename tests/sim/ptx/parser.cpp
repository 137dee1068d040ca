// Reads the part of PTX that NVRTC writes for devtool's kernels.

#include <cctype>
#include <cstring>
#include <set>

#include "program.hpp"

namespace ptx {
namespace {

// Words and single punctuation marks, without comments.
class Tokens {
    std::vector<std::string> tokens;
    size_t position = 0;

    static bool is_in_word(char letter) { return isalnum(letter) || strchr("_.$%:-\"", letter); }

public:
    explicit Tokens(const std::string& text) {
        for (size_t at = 0; at < text.size();) {
            size_t end = at + 1;
            if (text.compare(at, 2, "//") == 0) {
                end = text.find('\n', at);
            } else if (!isspace(text[at])) {
                while (is_in_word(text[at]) && end < text.size() && is_in_word(text[end])) end++;
                tokens.push_back(text.substr(at, end - at));
            }
            at = end;
        }
    }

    bool is_done() const { return position == tokens.size(); }

    std::string next() {
        require(!is_done(), "the module ends too soon");
        return tokens[position++];
    }

    // Takes the next token only if it is this one.
    bool accept(const char* token) {
        if (is_done() || tokens[position] != token) return false;
        position++;
        return true;
    }

    void expect(const char* token) {
        if (!accept(token)) throw Fault("expected " + std::string(token) + " before " + next());
    }

    void skip_past(const char* token) {
        while (next() != token) continue;
    }
};

bool is_number(const std::string& word) { return isdigit(word[0]) || word[0] == '-'; }

// A float is written as its bits in hexadecimal, after 0f or 0d.
uint64_t bits_of_number(const std::string& word) {
    bool is_float = word.size() > 2 && word[0] == '0' && (word[1] == 'f' || word[1] == 'd');
    char* end = nullptr;
    uint64_t bits = is_float ? strtoull(word.c_str() + 2, &end, 16) : strtoull(word.c_str(), &end, 10);
    if (*end) throw Fault("unknown number " + word);
    return bits;
}

uint64_t round_up(uint64_t value, uint64_t multiple) { return (value + multiple - 1) / multiple * multiple; }

class KernelParser {
    Tokens& tokens;
    const InstructionSet& instructions;
    Kernel kernel;
    std::set<std::string> declared_registers;
    std::map<std::string, int> slots = {
        {"%tid.x", THREAD_INDEX}, {"%ntid.x", BLOCK_THREADS}, {"%ctaid.x", BLOCK_INDEX}, {"%nctaid.x", GRID_BLOCKS}};

    int add_slot(const std::string& name) { return slots[name] = kernel.slot_count++; }

    int add_constant(const std::string& name, uint64_t value) {
        int slot = add_slot(name);
        kernel.constants[slot] = value;
        return slot;
    }

    // A register gets its slot at first use, since most that are declared are never used.
    int slot_of(const std::string& word) {
        if (slots.count(word)) return slots[word];
        if (is_number(word)) return add_constant(word, bits_of_number(word));
        if (declared_registers.count(word)) return add_slot(word);
        throw Fault("unknown operand " + word);
    }

    // (.param .u64 name, ...)
    void parse_parameters() {
        tokens.expect("(");
        do {
            tokens.expect(".param");
            std::string type = tokens.next();
            if (type != ".u32" && type != ".u64") throw Fault("unknown type of parameter " + type);
            uint64_t bytes = type == ".u32" ? 4 : 8;
            uint64_t offset = round_up(kernel.parameter_bytes, bytes);
            add_constant(tokens.next(), offset);
            kernel.parameter_bytes = offset + bytes;
        } while (tokens.accept(","));
        tokens.expect(")");
    }

    // .maxntid 128, 1, 1 .minnctapersm 3
    void parse_launch_bounds() {
        if (tokens.accept(".maxntid")) {
            kernel.max_threads = bits_of_number(tokens.next());
            while (tokens.accept(",")) kernel.max_threads *= bits_of_number(tokens.next());
        }
        if (tokens.accept(".minnctapersm")) tokens.next();
    }

    // .reg .b32 %r<20>; or .reg .f16 low, high;
    void parse_registers() {
        tokens.next();
        do {
            std::string name = tokens.next();
            if (tokens.accept("<")) {
                uint64_t count = bits_of_number(tokens.next());
                for (uint64_t n = 0; n < count; n++) declared_registers.insert(name + std::to_string(n));
                tokens.expect(">");
            } else {
                declared_registers.insert(name);
            }
        } while (tokens.accept(","));
        tokens.expect(";");
    }

    // .shared .align 16 .b8 name[1024];
    void parse_shared_variable() {
        tokens.expect(".align");
        uint64_t offset = round_up(kernel.shared_bytes, bits_of_number(tokens.next()));
        tokens.expect(".b8");
        add_constant(tokens.next(), SHARED_START + offset);
        tokens.expect("[");
        kernel.shared_bytes = offset + bits_of_number(tokens.next());
        tokens.expect("]");
        tokens.expect(";");
    }

    // %r1, or {%r1, %r2}, or [%rd1+16]
    Operand parse_operand() {
        Operand operand;
        if (tokens.accept("{")) {
            do {
                operand.slots.push_back(slot_of(tokens.next()));
            } while (tokens.accept(","));
            tokens.expect("}");
        } else if (tokens.accept("[")) {
            operand.slots.push_back(slot_of(tokens.next()));
            if (tokens.accept("+")) operand.offset = bits_of_number(tokens.next());
            tokens.expect("]");
        } else {
            operand.slots.push_back(slot_of(tokens.next()));
        }
        return operand;
    }

    void parse_instruction(Statement& statement) {
        auto known = instructions.find(statement.opcode);
        if (known == instructions.end()) throw Fault("unknown instruction " + statement.opcode);
        statement.instruction = &known->second;
        for (size_t n = 0; n < known->second.operand_count; n++) {
            if (n > 0) tokens.expect(",");
            statement.operands.push_back(parse_operand());
        }
    }

    void parse_statement(const std::string& first_token) {
        Statement statement;
        statement.opcode = first_token;
        if (first_token == "@") {
            statement.guard = slot_of(tokens.next());
            statement.opcode = tokens.next();
            require(statement.opcode == "bra", "unknown guard: only a branch may have one");
        }
        if (statement.opcode == "bra" || statement.opcode == "bra.uni") {
            statement.kind = Statement::BRANCH;
            statement.label = tokens.next();
        } else if (statement.opcode == "ret") {
            statement.kind = Statement::RETURN;
        } else {
            parse_instruction(statement);
        }
        tokens.expect(";");
        kernel.statements.push_back(statement);
    }

    // Inner braces only scope the registers of inline assembly, which sets each before it reads it.
    void parse_body() {
        tokens.expect("{");
        for (int depth = 1; depth > 0;) {
            std::string token = tokens.next();
            if (token == "{") {
                depth++;
            } else if (token == "}") {
                depth--;
            } else if (token == ".reg") {
                parse_registers();
            } else if (token == ".shared") {
                parse_shared_variable();
            } else if (token == ".pragma") {
                tokens.skip_past(";");
            } else if (token.back() == ':') {
                token.pop_back();
                kernel.labels[token] = kernel.statements.size();
            } else {
                parse_statement(token);
            }
        }
    }

public:
    KernelParser(Tokens& tokens, const InstructionSet& instructions) : tokens(tokens), instructions(instructions) {}

    // `dynamic_shared` names the shared memory that the launch gives, if the module has any.
    Kernel parse(const std::string& dynamic_shared) {
        if (!dynamic_shared.empty()) add_constant(dynamic_shared, SHARED_START);
        parse_parameters();
        parse_launch_bounds();
        parse_body();
        require(dynamic_shared.empty() || kernel.shared_bytes == 0, "unknown mix of static and dynamic shared memory");
        for (const Statement& statement : kernel.statements) {
            bool is_lost = statement.kind == Statement::BRANCH && !kernel.labels.count(statement.label);
            if (is_lost) throw Fault("unknown label " + statement.label);
        }
        return kernel;
    }
};

}  // namespace

Module parse(const std::string& text, const InstructionSet& instructions) {
    Tokens tokens(text);
    Module module;
    std::string dynamic_shared;
    while (!tokens.is_done()) {
        std::string directive = tokens.next();
        if (directive == ".version") {
            tokens.next();
        } else if (directive == ".target") {
            module.target = tokens.next();
        } else if (directive == ".address_size") {
            tokens.expect("64");
        } else if (directive == ".global") {
            // NVRTC keeps the source's constants. A statement that named one would be refused.
            tokens.skip_past(";");
        } else if (directive == ".extern") {
            tokens.expect(".shared");
            tokens.skip_past(".b8");
            dynamic_shared = tokens.next();
            tokens.skip_past(";");
        } else if (directive == ".visible") {
            tokens.expect(".entry");
            std::string name = tokens.next();
            module.kernels[name] = KernelParser(tokens, instructions).parse(dynamic_shared);
        } else {
            throw Fault("unknown directive " + directive);
        }
    }
    return module;
}

}  // namespace ptx
