//! Makes a function a coroutine, which a wrapper runs to its end. llc is given the plain function instead.

use super::body::{Body, Value, list};
use super::program::Audience;

pub const SUPPORT: &str = include_str!("../../fuzz/coroutines.ll");

#[derive(Clone, Copy)]
pub enum Form {
    Switch,
    Async,
}

impl Body<'_> {
    fn written_form(&self) -> Option<Form> {
        self.form.filter(|_| self.program.audience == Audience::Backend)
    }

    pub fn begin_coroutine(&mut self, name: &str) {
        let memory = match self.written_form() {
            None => return,
            Some(Form::Switch) => {
                self.statement("%id = call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr null)");
                self.statement("%size = call i64 @llvm.coro.size.i64()");
                self.statement("%memory = call ptr @malloc(i64 %size)");
                "%memory"
            }
            Some(Form::Async) => {
                self.statement(format_args!(
                    "%id = call token @llvm.coro.id.async(i32 8, i32 16, i32 0, ptr {name}.size)"
                ));
                "null"
            }
        };
        self.statement(format_args!("%frame = call ptr @llvm.coro.begin(token %id, ptr {memory})"));
    }

    pub fn suspend(&mut self) {
        if self.form.is_none() {
            return;
        }
        let next = self.new_label();
        match self.written_form() {
            None => self.statement(format_args!("br label %{next}")),
            Some(Form::Switch) => self.switch_suspend(&next, false),
            Some(Form::Async) => {
                self.statement(format_args!("%{next}.resume = call ptr @llvm.coro.async.resume()"));
                self.statement(format_args!(
                    "call {{ ptr }} (i32, ptr, ptr, ...) @llvm.coro.suspend.async.sl_p0s(i32 0, ptr %{next}.resume, \
                     ptr @own_context, ptr @park, ptr %context, ptr %{next}.resume)"
                ));
                self.statement(format_args!("br label %{next}"));
            }
        }
        self.start_block(&next);
    }

    fn switch_suspend(&mut self, next: &str, is_final: bool) {
        self.statement(format_args!("%{next}.outcome = call i8 @llvm.coro.suspend(token none, i1 {is_final})"));
        self.statement(format_args!(
            "switch i8 %{next}.outcome, label %suspended [ i8 0, label %{next} i8 1, label %destroyed ]"
        ));
    }

    /// Ends the function, and gives it with its wrapper, if it is written as a coroutine.
    pub fn finish_coroutine(
        &mut self,
        name: &str,
        convention: &str,
        parameters: &[Value],
        scope: usize,
    ) -> Option<String> {
        let own = format!("{name}.coroutine");
        let (header, start) = match self.written_form()? {
            Form::Switch => {
                self.switch_suspend("impossible", true);
                self.start_block("impossible");
                self.statement("unreachable");
                self.start_block("destroyed");
                self.statement("%freed = call ptr @llvm.coro.free(token %id, ptr %frame)");
                self.statement("call void @free(ptr %freed)");
                self.statement("br label %suspended");
                self.start_block("suspended");
                self.statement("call void @llvm.coro.end(ptr %frame, i1 false, token none)");
                self.statement("ret ptr %frame");
                let header = format!("ptr {own}({})", list(parameters));
                let start = format!("  %frame = call {header}\n  call void @finish(ptr %frame)\n");
                (header, start)
            }
            Form::Async => {
                self.statement("call void (ptr, i1, ...) @llvm.coro.end.async(ptr %frame, i1 false, ptr @park, ptr %context, ptr null)");
                self.statement("unreachable");
                let all =
                    ["ptr swiftasync %context".to_owned()].into_iter().chain(parameters.iter().map(Value::to_string));
                let header = format!("swifttailcc void {own}({})", list(all));
                let start = format!(
                    "  %context = call ptr @llvm.coro.async.context.alloc(ptr null, ptr {name}.size)\n  \
                     call {header}\n  call void @finish_async(ptr %context)\n"
                );
                self.program.text += &format!("{name}.size = internal global <{{ i32, i32 }}> <{{ i32 0, i32 8 }}>\n");
                (header, start)
            }
        };
        Some(format!(
            "define {header} presplitcoroutine #0 !dbg !{scope} {{\nentry:\n{}}}\n\n\
             define {convention} void {name}({}) #0 {{\n{start}  ret void\n}}\n\n",
            self.text,
            list(parameters)
        ))
    }
}
