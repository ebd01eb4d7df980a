! Ranges from Fortran, through the functions in rangemark_api.h.
!
!   gfortran examples/fortran/heat.f90 -o heat $(pkg-config --libs rangemark)
module rangemark
  use, intrinsic :: iso_c_binding, only: c_char, c_int64_t, c_ptr
  implicit none

  interface
    type(c_ptr) function rangemark_domain_get(name, variable) bind(c)
      import :: c_char, c_ptr
      character(kind=c_char), intent(in) :: name(*), variable(*)
    end function

    integer(c_int64_t) function rangemark_begin(domain, name) bind(c)
      import :: c_char, c_int64_t, c_ptr
      type(c_ptr), value :: domain
      character(kind=c_char), intent(in) :: name(*)
    end function

    subroutine rangemark_field_int(domain, key, value) bind(c)
      import :: c_char, c_int64_t, c_ptr
      type(c_ptr), value :: domain
      character(kind=c_char), intent(in) :: key(*)
      integer(c_int64_t), value :: value
    end subroutine

    subroutine rangemark_end(token) bind(c)
      import :: c_int64_t
      integer(c_int64_t), value :: token
    end subroutine
  end interface
end module

program heat
  use, intrinsic :: iso_c_binding, only: c_int64_t, c_null_char, c_ptr
  use rangemark
  implicit none
  integer(c_int64_t), parameter :: n = 1000
  type(c_ptr) :: domain
  integer(c_int64_t) :: solve, step
  integer :: i
  real :: u(n)

  domain = rangemark_domain_get("heat"//c_null_char, "HEAT_ROCTX"//c_null_char)
  solve = rangemark_begin(domain, "solve"//c_null_char)
  u = 0
  u(1) = 1
  do i = 1, 10
    step = rangemark_begin(domain, "step"//c_null_char)
    call rangemark_field_int(domain, "flops"//c_null_char, 2*(n - 2))
    u(2:n - 1) = (u(1:n - 2) + u(3:n))/2
    call rangemark_end(step)
  end do
  call rangemark_end(solve)
  print '(f5.3)', u(2)
end program
