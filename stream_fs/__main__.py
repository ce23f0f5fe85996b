from stream_fs.cli import main

main()
