from kernelmatrix._cli import main

raise SystemExit(main())
