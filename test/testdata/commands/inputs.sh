# Makes, in the current folder, small files under the names that commands.txt uses. $1 is the source tree.
here=$1/test/testdata/commands
mkdir -p old new build/debug release device-root test/programs lib/arm64-v8a

gcc -O2 -g -fno-optimize-sibling-calls -pthread -I "$1/include" -I "$1/test/programs" -o server "$here/wide.c" "$here/server.c"
for copy in program old/bench new/bench build/server; do cp server $copy; done
cp -L --parents $(ldd server | grep -o '/[^ ]*') device-root
gcc -g -nostdlib -no-pie -Wl,-e,wide -o app "$here/wide.c"
printf 'all:\n\t./server\n' >Makefile
echo 'int square(int n) { return n * n; }' >test/programs/big.cc
echo 'console.log("from Node")' >app.js
echo 'print("from Python")' >app.py
echo 'class App { public static void main(String[] a) { System.out.println("from Java"); } }' >App.java
javac -J-XX:TieredStopAtLevel=1 App.java
cp "$1/internal/format/firefox/testdata/raw.json" .

clang --target=aarch64-linux-android -fuse-ld=lld -g -nostdlib -shared -o lib/arm64-v8a/libgame.so "$here/wide.c"
jar --create --no-manifest --file app.apk lib

for cpu in arm64 x86_64; do
	clang --target=$cpu-apple-macos11 -g -c -o $cpu.o "$here/wide.c"
	ld64.lld -arch $cpu -platform_version macos 11.0 11.0 -dylib -o $cpu.dylib $cpu.o
done
llvm-lipo -create arm64.dylib x86_64.dylib -output libgame.dylib
ld64.lld -arch arm64 -platform_version macos 11.0 11.0 -e _wide -o MyApp arm64.o
dsymutil MyApp -o MyApp.app.dSYM

clang --target=x86_64-pc-windows-msvc -g -gcodeview -c -o wide.obj "$here/wide.c"
lld-link -nodefaultlib -entry:wide -subsystem:console -debug -out:app.exe -pdb:app.pdb wide.obj

gdb -nx -batch -iex 'set debuginfod enabled off' -ex run -ex 'gcore core' --args ./server crash
ln core core.1234
lldb --no-lldbinit --batch -O 'settings set target.disable-aslr false' -O 'settings set symbols.enable-external-lookup false' \
	-o run -k 'process save-core --plugin-name=minidump --style=stack crash.dmp' -k kill -- ./server crash
perf record -q -N --no-bpf-event -e cpu-clock:u -F 500 --call-graph dwarf,4096 -o perf.data -- ./server
