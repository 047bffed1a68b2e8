// The system allocator hands each large tensor back to the kernel, which then faults it in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    // `exit` does not wait for a model that is still in the middle of a step.
    std::process::exit(warrant::main().into())
}
