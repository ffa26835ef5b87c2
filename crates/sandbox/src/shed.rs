//! Gives memory back to the system, for a process that has come to rest.

/// Frees what the allocator holds unused, and lets go of the program's own code, which is read in again as it is needed.
pub fn shed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
    // SAFETY: `malloc_trim` has no preconditions, and `unmap_code` has the signature that the loader calls.
    unsafe {
        libc::malloc_trim(0);
        libc::dl_iterate_phdr(Some(unmap_code), std::ptr::null_mut());
    }
}

/// The loader names the program first, and stops when this gives 1.
#[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
unsafe extern "C" fn unmap_code(
    info: *mut libc::dl_phdr_info,
    _: usize,
    _: *mut libc::c_void,
) -> libc::c_int {
    // SAFETY: the loader gives a valid description, with that many headers.
    let (base, headers) = unsafe {
        ((*info).dlpi_addr, std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into()))
    };
    let page = rustix::param::page_size() as u64;
    for header in
        headers.iter().filter(|header| header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_W == 0)
    {
        let (start, end) = (
            (base + header.p_vaddr).next_multiple_of(page),
            (base + header.p_vaddr + header.p_filesz) / page * page,
        );
        // SAFETY: these whole pages are of the program's file and were never writable, so they come back the same.
        unsafe { libc::madvise(start as *mut _, end.saturating_sub(start) as usize, libc::MADV_DONTNEED) };
    }
    1
}
