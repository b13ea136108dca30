mod shapes {
    pub struct Square(pub usize);
    impl Square {
        #[inline(never)]
        pub fn area(&self) -> usize {
            self.0 * self.0
        }
    }
}

pub fn entry(side: usize) -> usize {
    shapes::Square(side).area()
}

#[no_mangle]
pub extern "C" fn keep(side: usize) -> usize {
    entry(side)
}
