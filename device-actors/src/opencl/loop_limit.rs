//! Detecting the loops that Mesa's llvmpipe cuts short.
//!
//! llvmpipe gives a work-item 65,535 iterations for all its loops together. After that every loop ends at
//! its first iteration, and nothing reports it. So each kernel gets one more parameter, a pair of flags, and
//! on its way out it runs a loop of two iterations. If that loop is cut short, the launch has failed.

use std::ops::Range;
use std::ptr::null;

use opencl3::command_queue as queue;
use opencl3::types::CL_BLOCKING;

use super::context::Context;
use super::event::Event;
use super::handle::Handle;
use super::{Source, status};
use crate::JobError;

/// The name of the added parameter.
pub(super) const PARAMETER: &str = "clotilla_loop_flags";

/// The first flag is raised by a failure. The second is 0, which the compiler cannot know.
const CHECK: &str = "\
void clotilla_check_loops(__global volatile uint *flags) {
    uint iterations = 0;
    while (iterations < flags[1] + 2) iterations++;
    if (iterations != 2) flags[0] = 1;
}
#line 1
";

/// Adds the parameter to each kernel, and the check at its end and at each `return` in its own text.
pub(super) fn with_checks(source: Source) -> Source {
    let (mut text, mut copied) = (String::from(CHECK), 0);
    let mut replace = |range: Range<usize>, with: &str| {
        text.extend([&source.text[copied..range.start], with]);
        copied = range.end;
    };
    let mut tokens = tokens(&source.text).into_iter();
    while tokens.any(|(_, token)| matches!(token, "kernel" | "__kernel")) {
        let Some(Declaration { parameters, has_body }) = declaration(&mut tokens) else { continue };
        let (added, end) = (format!("__global volatile uint *{PARAMETER}"), parameters.end);
        if matches!(source.text[parameters.clone()].trim(), "" | "void") {
            replace(parameters, &added);
        } else {
            replace(end..end, &format!(", {added}"));
        }
        let mut depth = usize::from(has_body);
        while depth > 0
            && let Some((at, token)) = tokens.next()
        {
            depth = depth + usize::from(token == "{") - usize::from(token == "}");
            let (check, end) = (format!(" clotilla_check_loops({PARAMETER})"), at + token.len());
            if token == "return" {
                replace(end..end, &check);
            } else if depth == 0 {
                replace(at..at, &(check + ";"));
            }
        }
    }
    Source { text: text + &source.text[copied..], ..source }
}

/// The head of a kernel's definition, or its prototype.
struct Declaration {
    /// The place of the text between its parentheses.
    parameters: Range<usize>,
    has_body: bool,
}

/// Reads the declaration that follows the word `kernel`. `None` if a macro holds only a part of it.
fn declaration<'a>(tokens: impl Iterator<Item = (usize, &'a str)>) -> Option<Declaration> {
    let (mut depth, mut previous, mut open, mut parameters) = (0, "", None, None);
    for (at, token) in tokens {
        match (token, depth) {
            ("(", 0) => open = (previous != "__attribute__").then_some(at),
            (")", 1) => parameters = open.map(|open| open + 1..at).or(parameters),
            ("{" | ";", 0) => return Some(Declaration { parameters: parameters?, has_body: token == "{" }),
            (END_OF_MACRO, _) => return None,
            _ => {}
        }
        depth += i32::from(token == "(") - i32::from(token == ")");
        previous = token;
    }
    None
}

const END_OF_MACRO: &str = "\n";

/// The words and punctuation of OpenCL C with their offsets, leaving out comments and literal text.
fn tokens(text: &str) -> Vec<(usize, &str)> {
    let (mut tokens, mut at, mut in_macro) = (Vec::new(), 0, false);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let (len, is_token) = match first {
            '/' if rest.starts_with("//") => (rest.find('\n'), false),
            '/' if rest.starts_with("/*") => (rest[2..].find("*/").map(|end| end + 4), false),
            '\\' if rest[1..].trim_start_matches('\r').starts_with('\n') => {
                (rest.find('\n').map(|end| end + 1), false)
            }
            '"' | '\'' => {
                let mut escaped = false;
                let ends = |c| {
                    let ends = !escaped && (c == first || c == '\n');
                    escaped = !escaped && c == '\\';
                    ends
                };
                (rest[1..].find(ends).map(|end| end + 2), false)
            }
            '\n' => (Some(1), std::mem::take(&mut in_macro)),
            _ if first.is_alphanumeric() || first == '_' => {
                (rest.find(|c: char| !c.is_alphanumeric() && c != '_'), true)
            }
            _ => (Some(first.len_utf8()), !first.is_whitespace()),
        };
        let token = &rest[..len.unwrap_or(rest.len())];
        in_macro |= token == "define" && matches!(tokens.last(), Some((_, "#")));
        tokens.extend(is_token.then_some((at, token)));
        at += token.len();
    }
    tokens
}

/// The buffer that one launch gets as its added parameter.
pub(super) struct LoopFlags {
    pub(super) buffer: Handle,
    /// The device's limit on iterations, for the message.
    limit: u32,
}

impl LoopFlags {
    pub(super) fn new(context: &Context, limit: u32) -> Result<Self, JobError> {
        context.buffer_of(&mut [0; 2 * size_of::<u32>()]).map(|buffer| Self { buffer, limit })
    }

    /// Waits for the launch, which is the last command on `queue`, and fails if it cut a loop short.
    pub(super) fn check(self, queue: *mut std::ffi::c_void) -> Result<(), JobError> {
        let mut failed = 0u32;
        let (to, size) = ((&raw mut failed).cast(), size_of::<u32>());
        // SAFETY: the read blocks, so `failed` outlives it, and the event is owned.
        unsafe {
            queue::enqueue_read_buffer(queue, self.buffer.raw(), CL_BLOCKING, 0, size, to, 0, null())
                .map(|raw| drop(Event::new(raw)))
        }
        .map_err(status::of("clEnqueueReadBuffer"))?;
        if failed == 0 {
            return Ok(());
        }
        Err(JobError::Refused(format!(
            "its driver stops a work-item's loops after {} iterations, and this task needs more: use another \
             device",
            self.limit
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rewritten text, with `P` for the added parameter and `C` for the check.
    fn rewritten(text: &str) -> String {
        let text = with_checks(Source { text: text.into(), ..Source::default() }).text;
        let text = text[CHECK.len()..].replace(&format!(" clotilla_check_loops({PARAMETER})"), "C");
        text.replace(&format!("__global volatile uint *{PARAMETER}"), "P")
    }

    #[test]
    fn kernels_are_found_in_any_spelling() {
        for (text, expected) in [
            ("kernel void f(void) {} void g(int x) {}", "kernel void f(P) {C;} void g(int x) {}"),
            (
                "__kernel void f(A);\n__kernel\nvoid f(A) {}",
                "__kernel void f(A, P);\n__kernel\nvoid f(A, P) {C;}",
            ),
            ("kernel void f(A) { if (a) { return; } }", "kernel void f(A, P) { if (a) { returnC; } C;}"),
            ("kernel void f(A // a)\n) {}", "kernel void f(A // a)\n, P) {C;}"),
            ("kernel __attribute__((a(1))) void f(A) {}", "kernel __attribute__((a(1))) void f(A, P) {C;}"),
            ("kernel void f(A) __attribute__((a)) {}", "kernel void f(A, P) __attribute__((a)) {C;}"),
            ("#define K(N) kernel void N(A) \\\r\n{}\n", "#define K(N) kernel void N(A, P) \\\r\n{C;}\n"),
        ] {
            assert_eq!(rewritten(text), expected);
        }
    }

    #[test]
    fn other_uses_of_the_word_are_left_alone() {
        for text in ["// kernel é\n", "/*/ kernel */", "\"\\\" kernel\"", "#define K kernel\n", "my_kernel"]
        {
            let text = format!("{text} void g(int x) {{}}");
            assert_eq!(rewritten(&text), text);
        }
    }
}
